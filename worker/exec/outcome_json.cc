#include "worker/exec/outcome_json.h"

#include <fmt/core.h>

#include <string>

#include "absl/strings/escaping.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

absl::StatusOr<bool> IsText(const Spool& value) {
  bool text = true;
  std::string rest;  // A character that the next part goes on with.
  WEIR_RETURN_IF_ERROR(value.ForEachPart([&](std::string_view part) {
    if (!text || part.empty()) return absl::OkStatus();
    rest += part;
    const size_t whole = WholeCharacterBytes(rest);
    text = IsUtf8(std::string_view(rest).substr(0, whole));
    rest.erase(0, whole);
    return absl::OkStatus();
  }));
  return text && IsUtf8(rest);
}

// It goes byte by byte, so a part may end anywhere.
std::string InJsonString(std::string_view text) {
  std::string json;
  for (const char c : text) {
    if (c == '\n') {
      json += "\\n";
    } else if (static_cast<unsigned char>(c) < ' ') {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      if (c == '"' || c == '\\') json += '\\';
      json += c;
    }
  }
  return json;
}

}  // namespace

absl::Status WriteJsonField(std::string_view name, const Spool& value,
                            const Client::WritePart& write) {
  WEIR_ASSIGN_OR_RETURN(const bool text, IsText(value));
  WEIR_RETURN_IF_ERROR(write(fmt::format(R"(,"{}{}":")", text ? "" : "raw_", name)));
  WEIR_RETURN_IF_ERROR(value.ForEachPart([&](std::string_view part) {
    return write(text ? InJsonString(part) : absl::Base64Escape({part.data(), part.size()}));
  }));
  return write("\"");
}

absl::Status WriteOutcome(const v1::Outcome& outcome, const Spool& large,
                          const Client::WritePart& write) {
  WEIR_RETURN_IF_ERROR(write(fmt::format(R"({{"id":"{}","state":"{}")", outcome.job_id(),
                                         v1::Job::State_Name(outcome.state()))));
  const bool succeeded = outcome.state() == v1::Job::SUCCEEDED;
  const Spool small(succeeded ? outcome.result() : outcome.error());
  WEIR_RETURN_IF_ERROR(WriteJsonField(succeeded ? "result" : "error",
                                      outcome.has_result_blob() && large.file() ? large : small,
                                      write));
  if (!outcome.revision().empty())
    WEIR_RETURN_IF_ERROR(WriteJsonField("revision", Spool(outcome.revision()), write));
  return write("}");
}

absl::StatusOr<bool> ForEachOutcomePage(
    const AskJob& ask, bool after,
    const std::function<absl::Status(const v1::Outcomes&, const Spool& large)>& visit) {
  local::Request request;
  v1::ListOutcomesRequest& wanted = *request.mutable_results();
  if (after) wanted.set_wait(0);
  while (true) {
    Spool large;
    WEIR_ASSIGN_OR_RETURN(const local::Response response, ask(request, large));
    if (!response.has_outcomes()) return false;
    WEIR_RETURN_IF_ERROR(visit(response.outcomes(), large));
    wanted.set_position(response.outcomes().next_position());
    if (wanted.position() >= response.outcomes().size()) return true;
  }
}

}  // namespace weir

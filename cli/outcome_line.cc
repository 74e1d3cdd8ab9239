#include "cli/outcome_line.h"

#include <cstdio>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "common/proto_json.h"
#include "common/status.h"
#include "common/text.h"
#include "weir/local/command.pb.h"

namespace weir::cli {
namespace {

// main reports a failed write.
void Put(std::string_view bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stdout); }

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

absl::Status PrintOutcome(const v1::Outcome& outcome, const Spool& result) {
  const bool succeeded = outcome.state() == v1::Job::SUCCEEDED;
  bool text = true;
  if (result.file()) {
    WEIR_ASSIGN_OR_RETURN(text, IsText(result));
  }
  local::Result line;
  line.set_id(outcome.job_id());
  line.set_state(outcome.state());
  if (!succeeded) {
    line.set_error(outcome.error());
  } else if (!result.file()) {
    IsUtf8(result.bytes()) ? line.set_result(result.bytes()) : line.set_raw_result(result.bytes());
  }
  std::string start = ToJson(line);
  start.pop_back();  // Its brace.
  Put(start);
  if (succeeded && result.file()) {
    Put(text ? R"(,"result":")" : R"(,"raw_result":")");
    WEIR_RETURN_IF_ERROR(result.ForEachPart([&](std::string_view part) {
      Put(text ? InJsonString(part) : absl::Base64Escape({part.data(), part.size()}));
      return absl::OkStatus();
    }));
    Put("\"");
  }
  if (!outcome.revision().empty())
    Put(fmt::format(R"(,"revision":"{}")", InJsonString(outcome.revision())));
  Put("}\n");
  return absl::OkStatus();
}

void PrintSignal(const v1::Outcomes& outcomes) {
  local::Result line;
  line.set_signal(outcomes.signal());
  line.set_timed_out(outcomes.timed_out());
  if (!outcomes.timed_out() && !outcomes.page().empty()) {
    const std::string& value = outcomes.page(0).result();
    IsUtf8(value) ? line.set_result(value) : line.set_raw_result(value);
  }
  Put(ToJson(line) + "\n");
}

}  // namespace weir::cli

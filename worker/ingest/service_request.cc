#include "worker/ingest/service_request.h"

#include <fmt/core.h>

#include <functional>
#include <utility>

#include "common/status.h"
#include "worker/exec/outcome_json.h"

namespace weir {
namespace {

absl::Status WriteOutcomeList(const AskJob& ask, bool after, const Client::WritePart& write) {
  WEIR_RETURN_IF_ERROR(write(after ? R"(,"after":[)" : R"(,"outcomes":[)"));
  const char* comma = "";
  const auto write_page = [&](const v1::Outcomes& page, const Spool& large) {
    for (const v1::Outcome& outcome : page.page()) {
      WEIR_RETURN_IF_ERROR(write(std::exchange(comma, ",")));
      WEIR_RETURN_IF_ERROR(WriteOutcome(outcome, large, write));
    }
    return absl::OkStatus();
  };
  WEIR_RETURN_IF_ERROR(ForEachOutcomePage(ask, after, write_page).status());
  return write("]");
}

}  // namespace

absl::StatusOr<Spool> ResumedRequest(const Delivery& delivery, JobCalls& calls) {
  const AskJob ask = [&](local::Request& request, Spool& value) -> absl::StatusOr<local::Response> {
    local::Response response;
    WEIR_RETURN_IF_ERROR(calls.Answer(request, response, value));
    return response;
  };
  Spool body;
  const Client::WritePart write = std::bind_front(&Spool::Append, &body);
  const v1::Outcomes& last = delivery.grant.outcomes();
  WEIR_RETURN_IF_ERROR(write(fmt::format(R"({{"timed_out":{})", last.timed_out())));
  WEIR_RETURN_IF_ERROR(WriteJsonField("key", Spool(delivery.grant.job().key()), write));
  WEIR_RETURN_IF_ERROR(WriteJsonField("payload", delivery.input, write));
  if (!last.signal().empty())
    WEIR_RETURN_IF_ERROR(WriteJsonField("signal", Spool(last.signal()), write));

  local::Request request;
  request.set_read_checkpoint(true);
  Spool checkpoint;
  WEIR_ASSIGN_OR_RETURN(const local::Response saved, ask(request, checkpoint));
  if (!checkpoint.file()) checkpoint = Spool(saved.checkpoint());
  if (saved.has_checkpoint()) WEIR_RETURN_IF_ERROR(WriteJsonField("checkpoint", checkpoint, write));

  for (const bool after : {false, true}) WEIR_RETURN_IF_ERROR(WriteOutcomeList(ask, after, write));
  WEIR_RETURN_IF_ERROR(write("}"));
  return body;
}

}  // namespace weir

#include "worker/ingest/service_replies.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/limits.h"
#include "common/proto_json.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {

const absl::Status& ServiceReplies::Add(std::string_view bytes) {
  while (status_.ok() && !bytes.empty()) {
    const size_t end = lines_ ? bytes.find('\n') : std::string_view::npos;
    text_ += bytes.substr(0, end);
    if (end == std::string_view::npos && text_.size() <= kMaxRequestBytes) break;
    status_ = TakeText();
    bytes.remove_prefix(std::min(end, bytes.size() - 1) + 1);
  }
  return status_;
}

v1::Ack ServiceReplies::Finish() {
  if (status_.ok()) status_ = TakeText();
  if (status_.ok() && !ending_) {
    status_ = Invalid(
        "the service's answer has no result, error, reject, spawn, sleep or wait_for_signal");
  }
  v1::Ack ack = status_.ok() ? *std::move(ending_) : Fail(MessageOf(status_));
  calls_.Amend(ack);
  return ack;
}

absl::Status ServiceReplies::TakeText() {
  const std::string where =
      lines_ ? fmt::format("line {} of the service's answer", line_++) : "the service's answer";
  if (text_.size() > kMaxRequestBytes)
    return Invalid("{} is over the limit of {} bytes", where, kMaxRequestBytes);
  const std::string json(WithoutBom(text_));
  text_.clear();
  if (std::ranges::all_of(json, absl::ascii_isspace)) return absl::OkStatus();
  v1::ServiceReply reply;
  WEIR_RETURN_IF_ERROR(At(where, FromJson(json, reply)));
  return At(where, Take(reply));
}

absl::Status ServiceReplies::Take(v1::ServiceReply& reply) {
  if (reply.has_timeout() && !reply.has_spawn() && !reply.has_wait_for_signal())
    return Invalid("timeout: it goes with spawn or wait_for_signal");
  for (const auto* time : {&reply.sleep(), &reply.timeout()}) {
    if (time->seconds() < 0 || time->nanos() < 0) return Invalid("a duration can't be negative");
  }
  if (ending_ && !spawning_) return Invalid("it comes after the ending");

  RunningJob& job = delivery_.job;
  if (reply.has_progress())
    job.Progress(reply.progress().done(), reply.progress().total(), reply.progress().message());
  if (reply.has_log()) job.Log(reply.log());
  for (const auto& [pool, weight] : reply.used()) job.Used(pool, weight);
  local::Request request;
  if (reply.chunk_case() != v1::ServiceReply::CHUNK_NOT_SET) {
    request.mutable_emit()->set_kind(reply.has_emit() ? v1::Chunk::TEXT : v1::Chunk::JSON);
    request.mutable_emit()->set_data(reply.has_emit() ? reply.emit() : reply.emit_json());
    WEIR_RETURN_IF_ERROR(Tell(request));
  }
  if (reply.has_spawn() || reply.has_sleep() || reply.has_wait_for_signal())
    return TakeEnding(reply);
  if (reply.has_checkpoint()) {
    // Or a retry would take the job to be past children that it never spawned.
    if (spawning_) return Invalid("checkpoint: after spawn, it must be on a line that has spawn");
    request.set_save_checkpoint(reply.checkpoint());
    WEIR_RETURN_IF_ERROR(Tell(request));
  }
  return TakeEnding(reply);
}

absl::Status ServiceReplies::TakeEnding(v1::ServiceReply& reply) {
  if (reply.ending_case() == v1::ServiceReply::ENDING_NOT_SET) return absl::OkStatus();
  const bool has_spawned = std::exchange(spawning_, reply.has_spawn());
  if (reply.has_error() || reply.has_reject()) {
    ending_ = reply.has_error() ? Fail(reply.error()) : Reject(reply.reject());
    return absl::OkStatus();
  }
  if (has_spawned && !spawning_) return Invalid("an answer that spawns can't end in another way");
  ending_ = Succeed(reply.result());
  if (reply.has_result()) return absl::OkStatus();

  local::Request request;
  v1::Children& wait = spawning_ ? *request.mutable_spawn() : *request.mutable_sleep();
  if (spawning_) wait.mutable_jobs()->Swap(reply.mutable_spawn()->mutable_jobs());
  if (reply.has_wait_for_signal()) {
    if (reply.wait_for_signal().empty()) return Invalid("wait_for_signal: it needs a name");
    wait.set_signal(reply.wait_for_signal());
  }
  if (reply.has_sleep()) *wait.mutable_timeout() = reply.sleep();
  if (reply.has_timeout()) *wait.mutable_timeout() = reply.timeout();
  if (reply.has_checkpoint()) wait.set_checkpoint(reply.checkpoint());
  return Tell(request);
}

absl::Status ServiceReplies::Tell(local::Request& request) {
  local::Response unused;
  Spool none;
  return calls_.Answer(request, unused, none);
}

}  // namespace weir

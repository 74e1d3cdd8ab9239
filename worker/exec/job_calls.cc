#include "worker/exec/job_calls.h"

#include <algorithm>
#include <utility>

#include "common/client/values.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "worker/grant_values.h"

namespace weir {

JobCalls::JobCalls(const Delivery& delivery) : delivery_(delivery) {
  if (delivery.grant.has_checkpoint()) checkpoint_ = delivery.grant.checkpoint();
  if (HasLargeCheckpoint(delivery.grant)) large_checkpoint_ = {delivery.grant.checkpoint_blobs(0)};
}

absl::Status JobCalls::Answer(local::Request& request, local::Response& response, Spool& value) {
  absl::Status status = CarryOut(request, response, value);
  if (error_.empty()) error_ = MessageOf(status);
  return status;
}

absl::Status JobCalls::CarryOut(local::Request& request, local::Response& response, Spool& value) {
  RunningJob& job = delivery_.job;
  Spool given = std::exchange(value, {});
  switch (request.kind_case()) {
    case local::Request::kProgress:
      job.Progress(request.progress().done(), request.progress().total(),
                   request.progress().message());
      break;
    case local::Request::kSaveCheckpoint:
      return SaveCheckpoint(request.save_checkpoint(), std::move(given));
    case local::Request::kReadCheckpoint:
      if (checkpoint_) response.set_checkpoint(*checkpoint_);
      if (large_checkpoint_.empty()) break;
      WEIR_RETURN_IF_ERROR(Download("checkpoint", large_checkpoint_[0], value));
      response.set_checkpoint(value.bytes());
      break;
    case local::Request::kUsed:
      job.Used(request.used().pool(), request.used().weight());
      break;
    case local::Request::kSpawn:
      if (given.file() && !request.spawn().jobs().empty()) {
        v1::JobSpec& child = *request.mutable_spawn()->mutable_jobs()->rbegin();
        WEIR_ASSIGN_OR_RETURN(v1::Blob blob, Upload("payload", std::move(given)));
        blob.set_json(child.has_json());
        *child.mutable_blob() = std::move(blob);
      }
      return AddToWait(request.spawn(), /*sleep=*/false);
    case local::Request::kSleep:
      return AddToWait(request.sleep(), /*sleep=*/true);
    case local::Request::kResults:
      return ReadOutcomes(request.results(), response, value);
    case local::Request::kEmit:
      return NoteIfTooLarge(job.Emit(std::move(*request.mutable_emit())));
    case local::Request::kCallbackUrl: {
      WEIR_ASSIGN_OR_RETURN(*response.mutable_url(), job.CallbackUrl(request.callback_url()));
      break;
    }
    case local::Request::kError:
      return absl::AbortedError(request.error());
    default:
      return absl::AbortedError("a request was cut short");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Blob> JobCalls::Upload(const char* what, Spool value) {
  absl::StatusOr<v1::Blob> blob = value.Upload(delivery_.job.client(), delivery_.job.transfer());
  if (blob.ok()) return blob;
  return NoteIfTooLarge(ErrorAt(what, blob.status()));
}

absl::Status JobCalls::NoteIfTooLarge(absl::Status status) {
  if (absl::IsOutOfRange(status)) too_large_ = MessageOf(status);
  return status;
}

absl::Status JobCalls::Download(const char* what, const v1::Blob& blob, Spool& value) const {
  absl::StatusOr<Spool> read = Spool::Download(delivery_.job.client(), delivery_.grant.job_id(),
                                               blob, delivery_.job.transfer());
  WEIR_RETURN_IF_ERROR(At(what, read.status()));
  value = *std::move(read);
  return absl::OkStatus();
}

absl::Status JobCalls::SaveCheckpoint(const std::string& bytes, Spool value) {
  std::vector<v1::Blob> large;
  if (value.file()) {
    WEIR_ASSIGN_OR_RETURN(large.emplace_back(), Upload("checkpoint", std::move(value)));
  }
  WEIR_RETURN_IF_ERROR(delivery_.save_checkpoint(bytes, large));
  checkpoint_ = bytes;
  large_checkpoint_ = std::move(large);
  return absl::OkStatus();
}

absl::Status JobCalls::ReadOutcomes(const v1::ListOutcomesRequest& wanted,
                                    local::Response& response, Spool& value) const {
  const v1::Grant& grant = delivery_.grant;
  if (wanted.has_wait() && !grant.batch().empty()) {
    return Invalid("a job in a batch can't read outcomes");
  }
  if (wanted.has_wait() ? grant.job().after().empty() : !grant.has_outcomes())
    return absl::OkStatus();
  v1::Outcomes& outcomes = *response.mutable_outcomes();
  if (!wanted.has_wait() && std::cmp_less(wanted.position(), grant.outcomes().page_size())) {
    outcomes = grant.outcomes();
    outcomes.mutable_page()->DeleteSubrange(0, static_cast<int>(wanted.position()));
  } else {
    WEIR_ASSIGN_OR_RETURN(outcomes, delivery_.job.ListOutcomes(wanted));
  }
  auto& page = *outcomes.mutable_page();
  const auto large = std::find_if(page.begin(), page.end(),
                                  [](const v1::Outcome& each) { return each.has_result_blob(); });
  if (large == page.end()) return absl::OkStatus();
  WEIR_RETURN_IF_ERROR(Download("result", large->result_blob(), value));
  large->set_result(value.bytes());
  ShortenPage(outcomes, static_cast<int>(large - page.begin()) + 1);
  return absl::OkStatus();
}

absl::Status JobCalls::AddToWait(const v1::Children& more, bool sleep) {
  if (!delivery_.grant.batch().empty()) return Invalid("a job in a batch can't wait");
  if (!more.signal().empty()) WEIR_RETURN_IF_ERROR(At("signal", CheckName(more.signal())));
  if (wait_ && !(more.signal().empty() && wait_->signal().empty())) {
    return Invalid(
        "a run that waits for a signal can wait for nothing else; to limit the wait, give it a "
        "timeout");
  }
  if (wait_ && sleep != sleeps_) {
    return Invalid("one run can't both sleep and spawn; to limit a wait, use spawn --within");
  }
  sleeps_ = sleep;
  if (!wait_) wait_.emplace();
  wait_bytes_ += more.ByteSizeLong();
  if (std::cmp_greater(wait_->jobs_size() + more.jobs_size(), kMaxChildren) ||
      wait_bytes_ > kMaxChildrenBytes) {
    return Invalid("a wait takes at most {} children and {} bytes", kMaxChildren,
                   kMaxChildrenBytes);
  }
  wait_->MergeFrom(more);
  if (more.has_timeout()) *wait_->mutable_timeout() = more.timeout();
  return absl::OkStatus();
}

void JobCalls::Amend(v1::Ack& ack) {
  if (!too_large_.empty()) ack = Reject(too_large_);
  if (ack.ending() != v1::Attempt::SUCCEEDED) return;
  if (!error_.empty()) {
    ack = Fail("weir job: " + error_);
  } else if (wait_) {
    if (!sleeps_ && wait_->jobs().empty()) wait_->clear_timeout();  // That would be a sleep.
    ack.set_ending(v1::Attempt::WAITING);
    *ack.mutable_wait() = *std::move(wait_);
  }
}

}  // namespace weir

#include "coordinator/core/running/check_ack.h"

#include "common/ack.h"
#include "common/spec.h"
#include "common/text.h"
#include "coordinator/core/pipelines/children.h"

namespace weir::core {
namespace {

using v1::Attempt;

void EndAs(v1::Ack& ack, Ending ending, std::string error) {
  ack.set_ending(ending);
  ack.set_error(std::move(error));
}

bool IsForWorkers(Ending ending) {
  return Attempt::Ending_IsValid(ending) && ending != Attempt::ENDING_UNSPECIFIED &&
         ending != Attempt::EXPIRED && ending != Attempt::BLOCKED;
}

absl::Status CheckAwaitedSignal(const Grant& grant, const v1::Children& wait) {
  if (wait.signal().empty()) return absl::OkStatus();
  if (!wait.jobs().empty() || grant.saves().children > 0)
    return Invalid("wait.signal: a wait is for a signal or for children, and not both");
  return At("wait.signal", CheckName(wait.signal()));
}

void CheckWait(const Context& c, const Grant& grant, v1::Ack& ack) {
  const v1::Children& wait = ack.wait();
  absl::Status status = CheckPart(grant, wait);
  status.Update(CheckAwaitedSignal(grant, wait));
  if (status.ok())
    status =
        CheckBlobs(c, grant.worker()->connection().caller, grant, wait, wait.checkpoint_blobs());
  if (!status.ok()) {
    EndAs(ack, absl::IsNotFound(status) ? Attempt::FAILED : Attempt::REJECTED, MessageOf(status));
  } else if (c.jobs.Find(grant.FirstJobId())->progress().waits >= kMaxWaits) {
    EndAs(ack, Attempt::REJECTED, fmt::format("the job has waited {} times, the limit", kMaxWaits));
  } else if (wait.staged() != grant.saves().children) {
    EndAs(ack, Attempt::FAILED,
          fmt::format("wait.staged: is {}, but {} were staged", wait.staged(),
                      grant.saves().children));
  }
}

void CheckOne(Context& c, const Grant& grant, v1::Ack& ack) {
  RejectIfOversized(ack);
  const Ending ending = ack.ending();
  if (ending != Attempt::LOST && ending != Attempt::TIMED_OUT) ack.set_run_alone(false);
  if (ending != Attempt::HANDED_BACK || ack.no_retry()) {
    ack.clear_claims();
    ack.clear_resources();
  }
  if (!IsForWorkers(ending)) {
    EndAs(ack, Attempt::FAILED,
          fmt::format("the worker's Ack had the ending {}, which no attempt can have",
                      static_cast<int>(ending)));
  } else if (grant.IsBatch() && (ending == Attempt::WAITING || ending == Attempt::REDIRECTED)) {
    EndAs(ack, Attempt::FAILED, "a job in a batch can't wait or be redirected");
  } else if (ending == Attempt::REDIRECTED && ack.redirect().host().empty()) {
    EndAs(ack, Attempt::FAILED, "the worker's Ack had the ending REDIRECTED, but no redirect.host");
  } else if (ending == Attempt::WAITING) {
    CheckWait(c, grant, ack);
  } else if (ending == Attempt::SUCCEEDED && ack.has_result_blob()) {
    const Caller& caller = grant.worker()->connection().caller;
    if (const absl::Status status = CheckBlob(c, caller, grant, ack.result_blob()); !status.ok())
      EndAs(ack, Attempt::FAILED, "result_blob: " + MessageOf(status));
  }
  const uint64_t bytes = ack.ending() == Attempt::SUCCEEDED ? ack.result().size()
                         : ack.ending() == Attempt::WAITING ? ack.wait().ByteSizeLong()
                                                            : 0;
  if (TakeRoom(c, bytes)) return;
  ack.set_interrupted(true);
  EndAs(ack, Attempt::HANDED_BACK,
        "the attempt succeeded, but the coordinator's disk had no room for its result");
}

}  // namespace

void CheckAck(Context& c, const Grant& grant, v1::Ack& ack) {
  CheckOne(c, grant, ack);
  if (grant.IsBatch()) {  // Each job has its own.
    ack.clear_claims();
    ack.clear_resources();
  }
  if (grant.terms().mixed && ack.ending() == Attempt::CANCELLED) ack.clear_error();
  if (!grant.IsBatch() || ack.ending() != Attempt::SUCCEEDED) return;
  if (std::cmp_not_equal(ack.batch_size(), grant.jobs().size())) {
    return EndAs(ack, Attempt::FAILED,
                 fmt::format("the worker gave {} for a batch of {}",
                             Count(ack.batch_size(), "answer"), grant.jobs().size()));
  }
  for (v1::Ack& each : *ack.mutable_batch()) CheckOne(c, grant, each);
}

}  // namespace weir::core

#include "coordinator/core/lifecycle/submit.h"

#include <set>
#include <unordered_set>

#include "common/arena.h"
#include "common/limits.h"
#include "common/refusal.h"
#include "common/text.h"
#include "coordinator/core/lifecycle/audit.h"
#include "coordinator/core/lifecycle/bulk.h"
#include "coordinator/core/lifecycle/dedup.h"
#include "coordinator/core/lifecycle/describe.h"
#include "coordinator/core/lifecycle/intake.h"
#include "coordinator/core/lifecycle/view.h"
#include "coordinator/core/lifecycle/wait.h"

namespace weir::core {

void Execute(Context& c, CallId from, const Caller& caller, Submit& request) {
  Intake intake(c, request.config, {.on_demand = request.cancel_if_abandoned},
                request.default_expires);
  if (request.wait) {
    v1::Answer answer;
    absl::Status status = CheckRoomForWaiter(c);
    if (status.ok()) status = intake.Take(request.jobs.at(0), Intake::NoEarlier, answer);
    return status.ok() ? Await(c, from, caller, answer.id(), &answer) : c.out.Close(from, status);
  }
  const auto arena = std::make_shared<google::protobuf::Arena>();
  auto& response = NewOn<v1::SubmitResponse>(*arena);
  response.mutable_answers()->Reserve(static_cast<int>(request.jobs.size()));
  for (const absl::StatusOr<Submission>& job : request.jobs) {
    if (job.ok()) c.keys.Prefetch(job->key);
    if (job.ok() && !job->version.empty()) c.key_records.Prefetch(job->key_name);
  }
  const auto earlier = [&](uint32_t position) {
    const bool known = std::cmp_less(position, response.answers_size());
    return known ? response.answers(static_cast<int>(position)).id() : 0;
  };
  size_t bytes = 0;
  for (absl::StatusOr<Submission>& job : request.jobs) {
    v1::Answer& answer = *response.add_answers();
    if (const absl::Status status = intake.Take(job, earlier, answer); !status.ok()) {
      answer = RefusalOf(status);
    }
    bytes += answer.result().size() + answer.error().size();
    if (bytes <= kResponseBytes) continue;
    std::string().swap(*answer.mutable_result());  // Clearing it would keep its memory.
    answer.set_error(Shorten(answer.error(), 100));
  }
  for (const std::string& type : intake.unserved()) response.add_unserved_types(type);
  c.out.Send(from, Response(arena, &response));
}

absl::StatusOr<v1::RetryResponse> Execute(Context& c, const Caller& caller,
                                          const v1::RetryRequest& request) {
  if (request.has_filter()) return RetryMany(c, caller, request);
  WEIR_RETURN_IF_ERROR(CheckOwns(c, caller.confinement(), request.id()));
  v1::RetryResponse response;
  WEIR_RETURN_IF_ERROR(
      RetryJob(c, request.id(), *response.add_answers(), {.key = &caller.confinement()}));
  Audit(c, caller, DeedOnJob(c, "retry", request.id()));
  return response;
}

absl::Status RetryJob(Context& c, uint64_t id, v1::Answer& answer, Sender sender) {
  WEIR_ASSIGN_OR_RETURN(v1::Job job, Describe(c, id, Detail::kPayload));
  if (job.state() != v1::Job::FAILED && job.state() != v1::Job::CANCELLED) {
    return Error(Code::kFailedPrecondition,
                 "job {} is {}; only a failed or cancelled job can be retried", id,
                 v1::Job::State_Name(job.state()));
  }
  job.mutable_spec()->clear_delay();
  WEIR_ASSIGN_OR_RETURN(const Submission submission, Prepare(*job.mutable_spec(), *c.config));
  WEIR_ASSIGN_OR_RETURN(const Handle<Needs> needs, c.lanes.Admit(submission.needs));
  return Requeue(c, submission, needs, sender, id, answer);
}

}  // namespace weir::core

#include "coordinator/core/lifecycle/wait.h"

#include <map>

#include "common/limits.h"
#include "coordinator/core/lifecycle/describe.h"

namespace weir::core {
namespace {

using MaybeOutcome = std::optional<v1::Answer::Outcome>;

Response ResponseOf(MaybeOutcome outcome, const v1::Job& job) {
  if (!outcome) {
    auto response = std::make_shared<v1::WaitResponse>();
    *response->mutable_job() = job;
    return response;
  }
  auto response = std::make_shared<v1::CallResponse>();
  response->set_outcome(*outcome);
  *response->mutable_job() = job;
  return response;
}

}  // namespace

absl::Status CheckRoomForWaiter(const Context& c) {
  if (c.waiters.size() < kMaxCallers) return absl::OkStatus();
  return Error(
      Code::kResourceExhausted,
      "{} callers are waiting, the limit; retry later, or submit now and get the job later",
      kMaxCallers);
}

void Await(Context& c, CallId call, uint64_t id, const v1::Answer* answer) {
  const MaybeOutcome outcome = answer == nullptr ? MaybeOutcome() : answer->outcome();
  while (c.jobs.Find(id) == nullptr) {
    absl::StatusOr<v1::Job> job = Describe(c, id, Detail::kResult);
    if (!job.ok() && answer == nullptr) return c.out.Close(call, job.status());
    if (!job.ok()) {
      job.emplace().set_id(id);
      job->set_state(answer->state());
    }
    if (job->superseded_by() == 0) return c.out.Send(call, ResponseOf(outcome, *job));
    id = job->superseded_by();
  }
  c.waiters.Add(id, {call, outcome});
}

void AnswerWaiters(Context& c, uint64_t id, uint64_t superseded_by) {
  std::map<MaybeOutcome, std::vector<CallId>> calls;
  for (const Waiter& waiter : c.waiters.Take(id)) {
    if (superseded_by != 0) {
      c.waiters.Add(superseded_by, waiter);
    } else {
      calls[waiter.outcome].push_back(waiter.call);
    }
  }
  for (const auto& [outcome, alike] : calls) {
    // Shared, because there may be very many callers and a large result.
    const Response response = ResponseOf(outcome, *Describe(c, id, Detail::kResult));
    for (const CallId call : alike) c.out.Send(call, response);
  }
}

void Execute(Context& c, CallId from, const v1::WaitRequest& request) {
  if (absl::Status room = CheckRoomForWaiter(c); !room.ok()) {
    return c.out.Close(from, std::move(room));
  }
  Await(c, from, request.id(), nullptr);
}

}  // namespace weir::core

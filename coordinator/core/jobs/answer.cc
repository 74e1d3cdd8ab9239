#include "coordinator/core/jobs/answer.h"

#include <map>

#include "common/limits.h"
#include "coordinator/core/jobs/view.h"

namespace weir::core {
namespace {

using MaybeOutcome = std::optional<v1::Answer::Outcome>;

Response ResponseOf(const WaitingCall& waiter, v1::Job job) {
  const MaybeOutcome outcome = waiter.outcome;
  if (job.has_spec()) HideIfOthers(waiter.caller.confinement(), job);
  if (!outcome) {
    auto response = std::make_shared<v1::WaitResponse>();
    *response->mutable_job() = std::move(job);
    return response;
  }
  auto response = std::make_shared<v1::CallResponse>();
  response->set_outcome(*outcome);
  *response->mutable_job() = std::move(job);
  return response;
}

void Follow(Context& c, uint64_t id, const WaitingCall& waiter) {
  while (c.jobs.Find(id) == nullptr) {
    if (!c.budget.Step()) {
      c.waiting_calls.to_follow.insert(id);
      break;
    }
    absl::StatusOr<v1::Job> job = Describe(c, id, Detail::kResult);
    if (!job.ok() && !waiter.outcome) return c.out.Close(waiter.call, job.status());
    if (!job.ok()) {
      job.emplace().set_id(id);
      job->set_state(waiter.state);
    }
    if (absl::Status status = CheckReadable(waiter.caller, *job); !status.ok())
      return c.out.Close(waiter.call, std::move(status));
    if (job->superseded_by() == 0)
      return c.out.Send(waiter.call, ResponseOf(waiter, *std::move(job)));
    id = job->superseded_by();
  }
  c.waiting_calls.Add(id, waiter);
}

}  // namespace

absl::Status CheckRoomToWait(Context& c) {
  if (const size_t calls = c.waiting_calls.size(); calls < kMaxCallers) {
    return c.CheckMemory("waiting calls", calls, c.memory.floors.callers);
  }
  return Error(
      Code::kResourceExhausted,
      "{} callers are waiting, the limit; retry later, or submit now and get the job later",
      kMaxCallers);
}

void Await(Context& c, CallId call, const Caller& caller, uint64_t id, const v1::Answer* answer) {
  Follow(c, id,
         answer == nullptr ? WaitingCall{.call = call, .caller = caller}
                           : WaitingCall{call, answer->outcome(), answer->state(), caller});
}

void FollowSuperseded(Context& c) {
  while (!c.waiting_calls.to_follow.empty() && !c.budget.IsSpent()) {
    const uint64_t id =
        c.waiting_calls.to_follow.extract(c.waiting_calls.to_follow.begin()).value();
    for (const WaitingCall& waiter : c.waiting_calls.Take(id)) Follow(c, id, waiter);
  }
}

void AnswerWaitingCalls(Context& c, uint64_t id, uint64_t superseded_by) {
  const std::vector<WaitingCall> waiters = c.waiting_calls.Take(id);
  c.budget.Visit(waiters.size());
  if (superseded_by != 0) {
    for (const WaitingCall& waiter : waiters) c.waiting_calls.Add(superseded_by, waiter);
    return;
  }
  if (waiters.empty()) return;
  const v1::Job job = Describe(c, id, Detail::kResult).value();
  // Those that get the same share it, because there may be very many callers and a large result.
  std::map<std::pair<MaybeOutcome, bool>, std::vector<const WaitingCall*>> groups;
  for (const WaitingCall& waiter : waiters) {
    if (absl::Status status = CheckReadable(waiter.caller, job); !status.ok()) {
      c.out.Close(waiter.call, std::move(status));
      continue;
    }
    groups[{waiter.outcome, Allows(waiter.caller.confinement(), job.spec())}].push_back(&waiter);
  }
  for (const auto& [kind, alike] : groups) {
    const Response response = ResponseOf(*alike[0], job);
    for (const WaitingCall* waiter : alike) c.out.Send(waiter->call, response);
  }
}

void WaitForJob(Context& c, CallId from, const Caller& caller, const v1::WaitRequest& request) {
  if (absl::Status room = CheckRoomToWait(c); !room.ok()) {
    return c.out.Close(from, std::move(room));
  }
  if (IsConfined(caller.confinement()) && !Sees(c, caller.confinement(), request.id())) {
    return c.out.Close(from, NoSuchJob(request.id()));
  }
  Await(c, from, caller, request.id(), nullptr);
}

}  // namespace weir::core

#include "coordinator/core/lifecycle/wait.h"

#include <map>

#include "common/limits.h"
#include "coordinator/core/lifecycle/view.h"

namespace weir::core {
namespace {

using MaybeOutcome = std::optional<v1::Answer::Outcome>;

Response ResponseOf(const Waiter& waiter, v1::Job job) {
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

}  // namespace

absl::Status CheckRoomForWaiter(const Context& c) {
  if (c.waiters.size() < kMaxCallers) return absl::OkStatus();
  return Error(
      Code::kResourceExhausted,
      "{} callers are waiting, the limit; retry later, or submit now and get the job later",
      kMaxCallers);
}

void Await(Context& c, CallId call, const Caller& caller, uint64_t id, const v1::Answer* answer) {
  const Waiter waiter{call, answer == nullptr ? MaybeOutcome() : answer->outcome(), caller};
  while (c.jobs.Find(id) == nullptr) {
    absl::StatusOr<v1::Job> job = Describe(c, id, Detail::kResult);
    if (!job.ok() && answer == nullptr) return c.out.Close(call, job.status());
    if (!job.ok()) {
      job.emplace().set_id(id);
      job->set_state(answer->state());
    }
    if (job->superseded_by() == 0) return c.out.Send(call, ResponseOf(waiter, *std::move(job)));
    id = job->superseded_by();
  }
  c.waiters.Add(id, waiter);
}

void AnswerWaiters(Context& c, uint64_t id, uint64_t superseded_by) {
  const std::vector<Waiter> waiters = c.waiters.Take(id);
  if (superseded_by != 0) {
    for (const Waiter& waiter : waiters) c.waiters.Add(superseded_by, waiter);
    return;
  }
  if (waiters.empty()) return;
  const v1::Job job = Describe(c, id, Detail::kResult).value();
  // Those that get the same share it, because there may be very many callers and a large result.
  std::map<std::pair<MaybeOutcome, bool>, std::vector<const Waiter*>> groups;
  for (const Waiter& waiter : waiters) {
    groups[{waiter.outcome, Allows(waiter.caller.confinement(), job.spec())}].push_back(&waiter);
  }
  for (const auto& [kind, alike] : groups) {
    const Response response = ResponseOf(*alike[0], job);
    for (const Waiter* waiter : alike) c.out.Send(waiter->call, response);
  }
}

void Execute(Context& c, CallId from, const Caller& caller, const v1::WaitRequest& request) {
  if (absl::Status room = CheckRoomForWaiter(c); !room.ok()) {
    return c.out.Close(from, std::move(room));
  }
  if (IsConfined(caller.confinement()) && !Sees(c, caller.confinement(), request.id())) {
    return c.out.Close(from, NoSuchJob(request.id()));
  }
  Await(c, from, caller, request.id(), nullptr);
}

}  // namespace weir::core

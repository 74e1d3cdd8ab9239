#include "coordinator/core/lifecycle/cancel.h"

#include "coordinator/core/lifecycle/describe.h"
#include "coordinator/core/lifecycle/finish.h"
#include "coordinator/core/lifecycle/release.h"

namespace weir::core {
namespace {

void Cancel(Context& c, Job& job, const std::string& why) {
  job.IsRunning() ? CutShort(c, job, v1::Attempt::CANCELLED, why)
                  : Finish(c, job, job.progress(), {.state = v1::Job::CANCELLED});
}

}  // namespace

void Pin(Context& c, uint64_t id) {
  Job* job = c.jobs.Find(id);
  if (job == nullptr || !job->progress().on_demand) return;
  Progress progress = job->progress();
  progress.on_demand = false;
  c.jobs.Update(*job, progress);
}

void Doubt(Context& c, uint64_t id) {
  const Job* job = id == 0 ? nullptr : c.jobs.Find(id);
  if (job != nullptr && job->progress().on_demand) c.doubted.insert({c.now(), id});
}

void CancelUnwanted(Context& c) {
  // Until then, some waits may be about to move to these jobs.
  if (c.waits.HasFinished()) return;
  for (size_t steps = 0;
       steps < kMaxScanRows && !c.doubted.empty() && c.doubted.begin()->first <= c.now(); ++steps) {
    const uint64_t id = c.doubted.extract(c.doubted.begin()).value().second;
    Job* job = c.jobs.Find(id);
    if (job == nullptr || !job->progress().on_demand) continue;
    if (!c.waits.IsAwaited(id) && !c.waiters.HasAnyFor(id)) Cancel(c, *job, "nobody waits for it");
  }
}

absl::StatusOr<v1::CancelResponse> Execute(Context& c, const v1::CancelRequest& request) {
  if (Job* job = c.jobs.Find(request.id())) Cancel(c, *job, "");
  if (Grant* left = c.grants.LeftBy(request.id()); left != nullptr && request.force()) {
    ReleaseByForce(c, *left);
  }
  v1::CancelResponse response;
  WEIR_ASSIGN_OR_RETURN(*response.mutable_job(), Describe(c, request.id(), Detail::kResult));
  return response;
}

absl::StatusOr<v1::ReleaseResponse> Execute(Context& c, const v1::ReleaseRequest& request) {
  Grant* grant = c.grants.Find(request.token());
  if (grant == nullptr) {
    return Error(Code::kNotFound, "no grant has the token {}; it may have ended", request.token());
  }
  v1::ReleaseResponse response;
  response.set_job_id(grant->FirstJobId());
  if (grant->worker() != nullptr) response.set_worker(grant->worker()->name());
  if (grant->IsRunning()) {
    c.out.Log(Level::kInfo, "grant stopped by hand",
              {{"token", grant->token()}, {"worker", response.worker()}});
    Stop(c, *grant, v1::Attempt::CANCELLED, "");
  }
  if (request.force()) ReleaseByForce(c, *grant);
  return response;
}

}  // namespace weir::core

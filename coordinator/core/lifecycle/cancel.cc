#include "coordinator/core/lifecycle/cancel.h"

#include "coordinator/core/lifecycle/audit.h"
#include "coordinator/core/lifecycle/bulk.h"
#include "coordinator/core/lifecycle/finish.h"
#include "coordinator/core/lifecycle/release.h"
#include "coordinator/core/lifecycle/view.h"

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
    if (c.waits.IsAwaited(id) || c.waiters.HasAnyFor(id) || c.watchers.HasAnyFor(id)) continue;
    Cancel(c, *job, "nobody waits for it");
  }
}

void CancelByHand(Context& c, const Caller& caller, Job& job) {
  const uint64_t id = job.id();
  Cancel(c, job, "");
  if (caller.key) c.jobs.SetCancelledBy(id, caller.key->name());
}

absl::StatusOr<v1::CancelResponse> Execute(Context& c, const Caller& caller,
                                           const v1::CancelRequest& request) {
  if (request.has_filter()) return CancelMany(c, caller, request);
  const uint64_t id = request.id();
  WEIR_RETURN_IF_ERROR(request.force() ? CheckNotConfined(caller.confinement(), "force")
                                       : CheckOwns(c, caller.confinement(), id));
  Job* job = c.jobs.Find(id);
  if (job != nullptr) CancelByHand(c, caller, *job);
  Grant* left = request.force() ? c.grants.LeftBy(id) : nullptr;
  if (job != nullptr || left != nullptr) {
    Deed deed = DeedOnJob(c, left != nullptr ? "cancel --force" : "cancel", id);
    deed.jobs = job != nullptr ? 1 : 0;
    Audit(c, caller, std::move(deed));
  }
  if (left != nullptr) ReleaseByForce(c, *left);
  v1::CancelResponse response;
  WEIR_ASSIGN_OR_RETURN(*response.mutable_job(), Describe(c, id, Detail::kResult));
  return response;
}

absl::StatusOr<v1::ReleaseResponse> Execute(Context& c, const Caller& caller,
                                            const v1::ReleaseRequest& request) {
  const v1::Confinement& key = caller.confinement();
  WEIR_RETURN_IF_ERROR(request.force() ? CheckNotConfined(key, "force") : absl::OkStatus());
  Grant* grant = c.grants.Find(request.token());
  if (grant == nullptr || !Owns(c, key, *grant)) {
    return Error(Code::kNotFound, "no grant has the token {}; it may have ended", request.token());
  }
  if (grant->jobs().empty() && !HasTenants(key)) {
    for (const Permit& permit : c.permits.Of(grant->token())) {
      WEIR_RETURN_IF_ERROR(CheckSteers(key, key.pools(), "pool", permit.bucket->pool().name()));
    }
  }
  v1::ReleaseResponse response;
  response.set_job_id(grant->FirstJobId());
  if (grant->worker() != nullptr) response.set_worker(grant->worker()->name());
  if (grant->IsRunning() || request.force()) {
    Deed deed = DeedOnJob(c, request.force() ? "release --force" : "release", response.job_id());
    deed.what = fmt::format("token {}, of {}", grant->token(),
                            grant->jobs().empty() ? "holder " + response.worker() : deed.what);
    deed.jobs =
        grant->IsRunning() ? std::ranges::count(grant->jobs(), false, &Covered::dropped) : 0;
    Audit(c, caller, std::move(deed));
  }
  if (grant->IsRunning()) {
    c.out.Log(Level::kInfo, "grant stopped by hand",
              {{"token", grant->token()}, {"worker", response.worker()}});
    Stop(c, *grant, v1::Attempt::CANCELLED, "");
  }
  if (request.force()) ReleaseByForce(c, *grant);
  return response;
}

}  // namespace weir::core

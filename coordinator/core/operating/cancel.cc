#include "coordinator/core/operating/cancel.h"

#include "coordinator/core/jobs/finish.h"
#include "coordinator/core/jobs/turns.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/operating/bulk.h"
#include "coordinator/core/running/release.h"
#include "coordinator/core/state/audit.h"

namespace weir::core {
namespace {

void Cancel(Context& c, Job& job, const std::string& why) {
  job.IsRunning() ? CutShort(c, job, v1::Attempt::CANCELLED, why)
                  : Finish(c, job, job.progress(), {.state = v1::Job::CANCELLED});
}

}  // namespace

void CancelUnwanted(Context& c) {
  while (!c.maybe_unwanted.empty() && c.maybe_unwanted.begin()->first <= c.now() &&
         c.budget.Step()) {
    const uint64_t id = c.maybe_unwanted.extract(c.maybe_unwanted.begin()).value().second;
    Job* job = c.jobs.Find(id);
    if (job == nullptr || !job->progress().on_demand) continue;
    if (c.waits.IsAwaited(id) || c.waiting_calls.HasAnyFor(id) || c.watchers.HasAnyFor(id))
      continue;
    Cancel(c, *job, "nobody waits for it");
  }
}

bool CancelByHand(Context& c, const Caller& caller, uint64_t id) {
  Job* job = c.jobs.Find(id);
  if (job != nullptr) {
    Cancel(c, *job, "");
  } else if (!CancelBlocker(c, id)) {
    return false;
  }
  if (caller.key) c.jobs.SetCancelledBy(id, caller.key->name());
  return true;
}

absl::StatusOr<v1::CancelResponse> CancelJobs(Context& c, const Caller& caller,
                                              const v1::CancelRequest& request) {
  if (request.has_filter()) return CancelMany(c, caller, request);
  const uint64_t id = request.id();
  WEIR_RETURN_IF_ERROR(request.force() ? CheckNotConfined(caller.confinement(), "force")
                                       : CheckOwns(c, caller.confinement(), id));
  const bool cancelled = CancelByHand(c, caller, id);
  Grant* left = request.force() ? c.grants.LeftBy(id) : nullptr;
  if (cancelled || left != nullptr) {
    AuditEvent event = EventOnJob(c, left != nullptr ? "cancel --force" : "cancel", id);
    event.jobs = cancelled ? 1 : 0;
    Audit(c, caller, std::move(event));
  }
  if (left != nullptr) ReleaseByForce(c, *left);
  v1::CancelResponse response;
  WEIR_ASSIGN_OR_RETURN(*response.mutable_job(), Describe(c, id, Detail::kResult));
  return response;
}

absl::StatusOr<v1::ReleaseResponse> ReleaseGrant(Context& c, const Caller& caller,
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
    AuditEvent event =
        EventOnJob(c, request.force() ? "release --force" : "release", response.job_id());
    event.what = fmt::format("token {}, of {}", grant->token(),
                             grant->jobs().empty() ? "holder " + response.worker() : event.what);
    event.jobs =
        grant->IsRunning() ? std::ranges::count(grant->jobs(), false, &Covered::dropped) : 0;
    if (grant->terms().mixed) event.tenant.clear();
    Audit(c, caller, std::move(event));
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

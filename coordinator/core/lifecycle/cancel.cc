#include "coordinator/core/lifecycle/cancel.h"

#include "coordinator/core/lifecycle/describe.h"
#include "coordinator/core/lifecycle/finish.h"
#include "coordinator/core/lifecycle/release.h"

namespace weir::core {

absl::StatusOr<v1::CancelResponse> Execute(Context& c, const v1::CancelRequest& request) {
  if (Job* job = c.jobs.Find(request.id()); job != nullptr && job->IsRunning()) {
    Stop(c, *c.keys.Of(job->key()).grant, v1::Attempt::CANCELLED, "");
  } else if (job != nullptr) {
    Finish(c, *job, job->progress(), {.state = v1::Job::CANCELLED});
  }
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

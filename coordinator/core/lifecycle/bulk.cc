#include "coordinator/core/lifecycle/bulk.h"

#include <vector>

#include "common/proto_json.h"
#include "common/refusal.h"
#include "coordinator/core/lifecycle/audit.h"
#include "coordinator/core/lifecycle/cancel.h"
#include "coordinator/core/lifecycle/confinement.h"
#include "coordinator/core/lifecycle/selection.h"
#include "coordinator/core/lifecycle/submit.h"

namespace weir::core {
namespace {

void AuditPage(Context& c, const Caller& caller, const char* action, const v1::Filter& filter,
               uint64_t jobs, bool carries_on) {
  if (jobs == 0) return;
  const v1::Confinement& key = caller.confinement();
  const bool has_one_type = filter.type().empty() && key.types_size() == 1;
  Audit(c, caller,
        {.action = action,
         .what = filter.ByteSizeLong() == 0 ? "all jobs" : "jobs that match " + ToPayload(filter),
         .jobs = jobs,
         .type = has_one_type ? key.types(0) : filter.type(),
         .tenant = TenantFor(key, filter.tenant()),
         .carries_on = carries_on});
}

}  // namespace

// Newest first, so that none starts in the place of one that has just been cancelled.
absl::StatusOr<v1::CancelResponse> CancelMany(Context& c, const Caller& caller,
                                              const v1::CancelRequest& request) {
  if (request.id() != 0 || request.force())
    return Invalid("filter: goes with neither id nor force");
  if (IsFinished(request.filter().state())) {
    return Invalid("filter.state: only unfinished jobs can be cancelled");
  }
  WEIR_RETURN_IF_ERROR(CheckFilter(request.filter()));
  WEIR_ASSIGN_OR_RETURN(Bookmark mark, Bookmark::Of(c, request.page_token()));
  const uint64_t first_below = mark.below;
  v1::Filter filter = request.filter();
  filter.set_unfinished(true);
  Effort effort;
  const Selection selection(c, caller.confinement(), filter, effort);
  std::vector<uint64_t> ids;
  const auto take = [&](uint64_t id) {
    const Job& job = *c.jobs.Find(id);
    if (c.jobs.WasSubmittedAfter(job, mark.began)) return;
    effort.Spend(Effort::kRead, job.progress().remembered ? c.jobs.SpecBytes(id).size() : 0);
    ids.push_back(id);
  };
  mark.below = selection.Walk(mark.below, [&](uint64_t id, v1::Job::State /*state*/) {
    take(id);
    return true;
  });

  v1::CancelResponse response;
  // A parent on a later page is taken now, or it would first run again with its children cancelled.
  for (size_t i = 0; i < ids.size(); ++i) {
    Job* job = c.jobs.Find(ids[i]);
    if (job == nullptr) continue;
    c.waits.VisitWaiting(job->id(), [&](uint64_t above) {
      if (above < mark.below && selection.Match(above)) take(above);
      return ids.size() < 3 * kMaxScanRows;
    });
    CancelByHand(c, caller, *job);
    response.set_count(response.count() + 1);
  }
  AuditPage(c, caller, "cancel", request.filter(), response.count(), first_below != UINT64_MAX);
  response.set_next_page_token(mark.Token());
  return response;
}

absl::StatusOr<v1::RetryResponse> RetryMany(Context& c, const Caller& caller,
                                            const v1::RetryRequest& request) {
  v1::Filter filter = request.filter();
  if (filter.state() == v1::Job::STATE_UNSPECIFIED) filter.set_state(v1::Job::FAILED);
  if (filter.state() != v1::Job::FAILED && filter.state() != v1::Job::CANCELLED) {
    return Invalid("filter.state: only FAILED or CANCELLED jobs can be retried");
  }
  WEIR_RETURN_IF_ERROR(CheckFilter(filter));
  WEIR_ASSIGN_OR_RETURN(Bookmark mark, Bookmark::Of(c, request.page_token()));
  const bool carries_on = mark.below != UINT64_MAX;
  Effort effort;
  std::vector<uint64_t> ids;
  mark.below = Selection(c, caller.confinement(), filter, effort)
                   .Walk(mark.below, [&](uint64_t id, v1::Job::State /*state*/) {
                     effort.Spend(Effort::kRead, c.jobs.SpecBytes(id).size());
                     if (c.jobs.Finished(id)->finished_at <= mark.began) ids.push_back(id);
                     return ids.size() < kMaxPageSize;
                   });

  v1::RetryResponse response;
  uint64_t retried = 0;
  for (const uint64_t id : ids) {
    v1::Answer& answer = *response.add_answers();
    const absl::Status status = RetryJob(c, id, answer, {.key = &caller.confinement()});
    retried += status.ok() ? 1 : 0;
    if (status.ok()) continue;
    answer = RefusalOf(status);
    answer.set_id(id);
  }
  AuditPage(c, caller, "retry", filter, retried, carries_on);
  response.set_next_page_token(mark.Token());
  return response;
}

}  // namespace weir::core

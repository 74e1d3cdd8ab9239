#include "coordinator/core/operating/bulk.h"

#include <algorithm>
#include <vector>

#include "common/proto_json.h"
#include "common/refusal.h"
#include "coordinator/core/jobs/describe.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/jobs/selection.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/operating/cancel.h"
#include "coordinator/core/state/audit.h"
#include "coordinator/core/state/confinement.h"
#include "coordinator/core/submitting/submit.h"

namespace weir::core {
namespace {

// Finds jobs and acts on them by turns, so that few are found only to be left for the next page.
// It takes up to two shares of the budget, and the last job has half a share for what follows from
// it.
void ActOnPage(Context& c, const Selection& selection, size_t most, Bookmark& mark,
               absl::FunctionRef<void(uint64_t)> act) {
  constexpr size_t kFoundAtOnce = 1'000;
  const uint64_t find_until = c.budget.spent() + c.share;
  std::vector<uint64_t> ids;
  for (; mark.below != 0 && most > 0 && c.budget.spent() < find_until; most -= ids.size()) {
    ids.clear();
    c.budget.Allow(find_until - c.budget.spent());
    mark.below = selection.Walk(mark.below, [&](uint64_t id, v1::Job::State /*state*/) {
      ids.push_back(id);
      return ids.size() < std::min(most, kFoundAtOnce);
    });
    c.budget.Allow(c.budget.Left() + c.share);
    for (const uint64_t id : ids) {
      act(id);
      if (id == ids.back() || c.budget.Left() > c.share / 2) continue;
      mark.below = id;
      return;
    }
  }
}

// Also says if its parent needs a retry.
absl::Status RetryByHand(Context& c, const Caller& caller, uint64_t id, bool from_start,
                         v1::Answer& answer) {
  WEIR_RETURN_IF_ERROR(RetryJob(c, id, answer, {.key = &caller.confinement()}, from_start));
  const uint64_t parent = c.jobs.specs.Fields(id).value().parent();
  const v1::Job::State state = parent == 0 ? v1::Job::STATE_UNSPECIFIED : StateOf(c, parent);
  if ((state == v1::Job::FAILED || state == v1::Job::CANCELLED) &&
      Owns(c, caller.confinement(), parent)) {
    answer.set_parent_to_retry(parent);
  }
  return absl::OkStatus();
}

// Returns false if the job is not backing off.
bool EndBackoff(Context& c, uint64_t id, v1::Answer& answer) {
  Job* job = c.jobs.Find(id);
  if (job == nullptr || job->stage() != Stage::kScheduled) return false;
  Progress progress = job->progress();
  if (progress.attempts == 0 || progress.not_before <= c.now()) return false;
  progress.not_before = c.now();
  c.jobs.Update(*job, progress);
  Place(c, *job);
  answer.set_id(id);
  answer.set_outcome(v1::Answer::CREATED);
  answer.set_state(job->State());
  return true;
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
  v1::RetryResponse response;
  uint64_t retried = 0;
  ActOnPage(c, Selection(c, caller.confinement(), filter), kMaxPageSize, mark, [&](uint64_t id) {
    const std::optional<FinishedJob> job = c.jobs.Finished(id);
    if (!job || job->finished_at > mark.began) return;
    v1::Answer& answer = *response.add_answers();
    const absl::Status status = RetryByHand(c, caller, id, request.from_start(), answer);
    retried += status.ok() ? 1 : 0;
    if (status.ok()) return;
    answer = RefusalOf(status);
    answer.set_id(id);
  });
  AuditPage(c, caller, "retry", filter, retried, carries_on);
  response.set_next_page_token(mark.Token());
  return response;
}

}  // namespace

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

void ActOnPageWithParents(Context& c, const Selection& selection, Bookmark& mark,
                          absl::FunctionRef<void(uint64_t id, Job* unfinished)> act) {
  std::vector<uint64_t> ids;
  ActOnPage(c, selection, kMaxJobsPerRequest, mark, [&](uint64_t first) {
    ids.assign(1, first);
    do {
      const uint64_t id = ids.back();
      ids.pop_back();
      Job* job = c.jobs.Find(id);
      if (job != nullptr) {
        if (c.jobs.WasSubmittedAfter(*job, mark.began)) continue;
        c.waits.VisitWaiting(id, [&](uint64_t above) {
          if (above < first && selection.Match(above)) ids.push_back(above);
          return !c.budget.IsSpent();
        });
      }
      act(id, job);
    } while (!ids.empty() && !c.budget.IsSpent());
  });
}

// Newest first, so that none starts in the place of one that has just been cancelled.
absl::StatusOr<v1::CancelResponse> CancelMany(Context& c, const Caller& caller,
                                              const v1::CancelRequest& request) {
  if (request.id() != 0 || request.force())
    return Invalid("filter: goes with neither id nor force");
  // With a sequence, it also takes the failed jobs that hold that up.
  const bool takes_failed = !request.filter().sequence().empty();
  const v1::Job::State state = request.filter().state();
  if (IsFinished(state) && (state != v1::Job::FAILED || !takes_failed)) {
    return Invalid("filter.state: only unfinished jobs can be cancelled");
  }
  WEIR_RETURN_IF_ERROR(CheckFilter(request.filter()));
  WEIR_ASSIGN_OR_RETURN(Bookmark mark, Bookmark::Of(c, request.page_token()));
  const uint64_t first_below = mark.below;
  v1::Filter filter = request.filter();
  if (!takes_failed) filter.set_unfinished(true);
  const Selection selection(c, caller.confinement(), filter);
  v1::CancelResponse response;
  ActOnPageWithParents(c, selection, mark, [&](uint64_t id, Job* unfinished) {
    if ((unfinished != nullptr || takes_failed) && CancelByHand(c, caller, id))
      response.set_count(response.count() + 1);
  });
  AuditPage(c, caller, "cancel", request.filter(), response.count(), first_below != UINT64_MAX);
  response.set_next_page_token(mark.Token());
  return response;
}

absl::StatusOr<v1::RetryResponse> RetryJobs(Context& c, const Caller& caller,
                                            const v1::RetryRequest& request) {
  if (request.has_filter()) return RetryMany(c, caller, request);
  WEIR_RETURN_IF_ERROR(CheckOwns(c, caller.confinement(), request.id()));
  v1::RetryResponse response;
  v1::Answer& answer = *response.add_answers();
  if (request.from_start() || !EndBackoff(c, request.id(), answer))
    WEIR_RETURN_IF_ERROR(RetryByHand(c, caller, request.id(), request.from_start(), answer));
  Audit(c, caller, EventOnJob(c, "retry", request.id()));
  return response;
}

}  // namespace weir::core

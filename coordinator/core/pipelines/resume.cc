#include "coordinator/core/pipelines/resume.h"

#include <map>
#include <vector>

#include "common/text.h"
#include "coordinator/core/jobs/demand.h"
#include "coordinator/core/jobs/finish.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/pipelines/signals.h"

namespace weir::core {
namespace {

void Resume(Context& c, Wait& wait, bool timed_out) {
  Job& job = *c.jobs.Find(wait.job_id());
  c.waits.Close(wait, timed_out);
  Progress progress = job.progress();
  progress.not_before = std::max(progress.not_before, c.now());
  c.jobs.Update(job, progress);
  Place(c, job);
}

void FailAsBlocked(Context& c, const Wait& wait, const std::string& why) {
  FailUnrun(c, *c.jobs.Find(wait.job_id()), v1::Attempt::BLOCKED, why);
}

store::Link ReadOutcome(const Context& c, uint64_t id, const std::optional<FinishedJob>& job) {
  if (!job) return RefusedChild(absl::NotFoundError("it has passed its retention"), id);
  store::Link outcome = OutcomeOf(id, job->record);
  if (outcome.state() != v1::Job::FAILED) return outcome;
  const Jobs::Attempts errors = c.jobs.HistoryOf(id).attempts();
  if (!errors.empty()) outcome.set_error(errors.rbegin()->error());
  return outcome;
}

void Settle(Context& c, const Waits::Edge& edge, const store::Link& outcome) {
  Wait& wait = *edge.wait;
  c.waits.Settle(edge, outcome);
  if (!wait.IsOpen()) return;
  if (wait.number() > 0 || wait.record().even_if_failed() ||
      outcome.state() == v1::Job::SUCCEEDED) {
    return ResumeIfDone(c, wait);
  }
  FailAsBlocked(c, wait,
                fmt::format("it was to run after job {}, which {}", outcome.job_id(),
                            outcome.state() == v1::Job::FAILED ? "failed" : "was cancelled"));
}

// Settles the links that follow this edge, as far as their jobs have succeeded. They are stored in
// one page, which would be rewritten for each if many waits for the same jobs went job by job.
void SettleFollowing(Context& c, const Waits::Edge& edge) {
  if (!edge.wait->IsOpen()) return;
  const std::span<const uint64_t> pending = edge.wait->pending();
  for (uint32_t next = edge.position + 1; next < pending.size(); ++next) {
    const uint64_t id = pending[next];
    if (id == 0 || c.jobs.Find(id) != nullptr || !c.budget.Step()) return;
    const std::optional<FinishedJob> job = c.jobs.Finished(id);
    if (!job || job->record.superseded_by() != 0) return;
    const store::Link outcome = OutcomeOf(id, job->record);
    if (outcome.state() != v1::Job::SUCCEEDED) return;
    c.waits.Settle({edge.wait, next}, outcome);
  }
}

}  // namespace

void PassOnOutcomes(Context& c) {
  if (!c.waits.PassOnRetries()) return;
  for (uint64_t id = 0; !c.budget.IsSpent() && (id = c.waits.NextFinished()) != 0;) {
    const std::optional<FinishedJob> job = c.jobs.Finished(id);
    const store::Link outcome = ReadOutcome(c, id, job);
    const uint64_t successor = job ? job->record.superseded_by() : 0;
    for (std::optional<Waits::Edge> edge; (edge = c.waits.FirstEdgeTo(id)) && c.budget.Step();) {
      SettleFollowing(c, *edge);  // First, because the edge keeps its wait open.
      successor != 0 ? c.waits.Move(*edge, successor) : Settle(c, *edge, outcome);
    }
  }
}

void BreakCycles(Context& c) {
  const auto follow_up_of = [&](uint64_t id) {
    const Job* follow_up = c.keys.Of(FollowUpKey(id)).waiting;
    return follow_up != nullptr ? follow_up->id() : 0;
  };
  std::vector<uint64_t> cycle;
  while (!(cycle = c.waits.cycles.Search(c.budget, follow_up_of)).empty()) {
    FailAsBlocked(c, *c.waits.OpenOf(cycle[0]), NameCycle(cycle));
  }
}

void TimeOutWaits(Context& c) {
  while (c.waits.timers.Next() <= c.now() && c.budget.Step()) {
    Wait& wait = *c.waits.timers.PopDue(c.now());
    // A short wait may be due before it has looked for a signal that came earlier.
    if (!wait.IsForSignal() || !TakeSignal(c, wait)) Resume(c, wait, /*timed_out=*/true);
  }
}

void LetGoOfChildren(Context& c) {
  while (c.waits.IsLettingGo() && c.budget.Step()) CancelIfUnwanted(c, c.waits.LetGoOfOne());
}

void CheckAbandoned(Context& c) {
  while (c.waits.HasUnchecked() && c.budget.Step()) {
    c.waits.CheckAbandoned([&](uint64_t id) { return c.grants.IsStopping(id); });
  }
}

void PlaceJobsOfFreedKeys(Context& c) {
  for (const Digest& key : c.waits.TakeFreedKeys()) {
    if (Job* waiting = c.keys.Of(key).waiting) Place(c, *waiting);
  }
}

std::string NameCycle(std::span<const uint64_t> jobs) {
  std::string cycle = "it would wait for itself: job ";
  for (const uint64_t id : jobs.first(std::min(jobs.size(), kMaxErrorBytes))) {
    cycle += fmt::format("{} -> ", id);
  }
  return Shorten(cycle + std::to_string(jobs[0]), kMaxErrorBytes);
}

store::Link RefusedChild(const absl::Status& why, uint64_t id) {
  store::Link outcome;
  outcome.set_job_id(id);
  outcome.set_state(v1::Job::FAILED);
  outcome.set_error(Shorten(MessageOf(why), kMaxErrorBytes));
  return outcome;
}

void ResumeIfDone(Context& c, Wait& wait) {
  const bool asleep = wait.record().size() == 0 && wait.record().has_timeout();
  if (wait.left() == 0 && !asleep) Resume(c, wait, /*timed_out=*/false);
}

}  // namespace weir::core

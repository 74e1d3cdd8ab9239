#include "coordinator/core/background.h"

#include <algorithm>
#include <array>

#include "coordinator/core/jobs/answer.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/jobs/turns.h"
#include "coordinator/core/operating/cancel.h"
#include "coordinator/core/operating/delete.h"
#include "coordinator/core/operating/read_output.h"
#include "coordinator/core/operating/start.h"
#include "coordinator/core/operating/transfers.h"
#include "coordinator/core/operating/watch.h"
#include "coordinator/core/pipelines/children.h"
#include "coordinator/core/pipelines/resume.h"
#include "coordinator/core/remedies.h"
#include "coordinator/core/report/confined_stats.h"
#include "coordinator/core/report/stats.h"
#include "coordinator/core/running/grant.h"
#include "coordinator/core/running/hold.h"
#include "coordinator/core/running/lease.h"
#include "coordinator/core/running/release.h"
#include "coordinator/core/running/store_output.h"
#include "coordinator/core/state/confinement.h"
#include "coordinator/core/submitting/schedule.h"
#include "coordinator/core/submitting/submit.h"

namespace weir::core {

namespace {

void FireGrantTimers(Context& c) {
  while (c.grants.timers.Next() <= c.now() && c.budget.Step()) {
    OnGrantTimer(c, *c.grants.timers.PopDue(c.now()));
  }
}

void FireJobTimers(Context& c) {
  while (c.jobs.timers.Next() <= c.now() && c.budget.Step()) {
    Job& job = *c.jobs.timers.PopDue(c.now());
    job.IsRunning() || job.progress().ExpiresAt() <= c.now() ? Expire(c, job) : Place(c, job);
  }
}

void SweepFinished(Context& c) {
  c.retention.Sweep([&](const std::string& type, Retention::Kind kind, const store::Expiry& due) {
    const TypeSettings settings = SettingsOfType(*c.config, type);
    const Duration lifetime = Retention::Lifetime(settings, kind);
    for (const uint64_t id : due.job_ids()) {
      if (!c.deletions.Has(id)) c.jobs.Sweep(id, kind, lifetime);
      if (c.outputs.Has(id) && !c.jobs.Exists(id)) c.outputs.Delete(id);
    }
    for (const uint64_t id : due.pipeline_ids()) {
      if (!c.jobs.Exists(id)) c.waits.Sweep(id);
    }
    for (const std::string& row : due.rows()) {
      kind == Retention::Kind::kGuests ? c.guests.Sweep(type, row)
                                       : c.key_records.Sweep(type, settings, kind, row);
    }
  });
}

void Migrate(Context& c) {
  c.migration.RunSome();
  if (!c.migration.IsRunning()) c.out.Log(Level::kInfo, "the store is migrated", {});
}

void AnswerStatsCallers(Context& c) {
  const std::vector<Backlog> backlogs = Survey(c);
  const auto whole = std::make_shared<v1::StatsResponse>(StatsOf(c, backlogs, RemedyFor));
  for (const auto& [call, caller] : std::exchange(c.stats_callers, {})) {
    if (IsConfined(caller.confinement())) {
      c.out.Reply(call, ConfinedStats(c, caller.confinement(), backlogs, *whole));
    } else {
      c.out.Send<Response>(call, whole);
    }
  }
}

void StepLongCalls(Context& c) {
  // Each that has had a turn goes to the back.
  for (size_t left = c.long_calls.size(); left > 0 && !c.budget.IsSpent(); --left) {
    Context::LongCall call = std::move(c.long_calls.front());
    c.long_calls.pop_front();
    while (call.due <= c.now() && !c.budget.IsSpent()) call.due = call.step(c);
    if (call.due != kNever) c.long_calls.push_back(std::move(call));
  }
}

Time NextLongCall(const Context& c) {
  Time next = kNever;
  for (const Context::LongCall& call : c.long_calls) next = std::min(next, call.due);
  return next;
}

Time NowIf(bool due) { return due ? Time() : kNever; }

// A child that finished in time must count, one that was superseded must be followed, and none may
// be swept before its outcome has been passed on.
Time AfterOutcomes(const Context& c, Time due) { return c.waits.HasFinished() ? kNever : due; }

Time NextUnwanted(const Context& c) {
  return c.maybe_unwanted.empty() ? kNever : c.maybe_unwanted.begin()->first;
}

// What a wait has abandoned can be told only once all that nobody wants has been cancelled.
bool MayCheckAbandoned(const Context& c) {
  return c.waits.HasUnchecked() && !c.waits.IsLettingGo() && NextUnwanted(c) > c.now();
}

// Or a job could start in the place of one that has just been cancelled with it.
bool MayPassTurns(const Context& c) {
  return c.jobs.sequences.HasDue() && NextUnwanted(c) > c.now();
}

struct Task {
  void (*run)(Context&);
  Time (*due)(const Context&) = nullptr;  // Without this, it runs in every round.
};

// In the order in which they run.
constexpr auto kTasks = std::to_array<Task>({
    {AnnounceLease},
    {EndLeases, [](auto& c) { return c.workers.NextLeaseEnd(); }},
    {FireGrantTimers, [](auto& c) { return c.grants.timers.Next(); }},
    {FireJobTimers, [](auto& c) { return c.jobs.timers.Next(); }},
    {StoreOutput, NextOutputToStore},
    {RunTicks, [](auto& c) { return c.stopping ? kNever : c.schedules.NextDeadline(); }},

    {ReleaseChildren, [](auto& c) { return NowIf(CanReleaseChildren(c)); }},
    {[](auto& c) { c.signals.EmptyClosed(); }, [](auto& c) { return NowIf(c.signals.HasClosed()); }},
    {SpawnChildren, [](auto& c) { return NowIf(c.waits.HasUnlinked()); }},
    {BreakCycles, [](auto& c) { return NowIf(c.waits.cycles.HasWork()); }},
    {PassOnOutcomes, [](auto& c) { return NowIf(c.waits.HasFinished()); }},
    {TimeOutWaits, [](auto& c) { return AfterOutcomes(c, c.waits.timers.Next()); }},
    {LetGoOfChildren, [](auto& c) { return AfterOutcomes(c, NowIf(c.waits.IsLettingGo())); }},
    {FollowSuperseded, [](auto& c) { return NowIf(!c.waiting_calls.to_follow.empty()); }},
    {CancelUnwanted, [](auto& c) { return AfterOutcomes(c, NextUnwanted(c)); }},
    {CheckAbandoned, [](auto& c) { return AfterOutcomes(c, NowIf(MayCheckAbandoned(c))); }},
    {RemoveDeleted, [](auto& c) { return AfterOutcomes(c, c.deletions.NextDeadline()); }},
    {PlaceJobsOfFreedKeys, [](auto& c) { return NowIf(c.waits.HasFreedKeys()); }},
    {PassTurns, [](auto& c) { return NowIf(MayPassTurns(c)); }},

    {MoveToNewLanes, [](auto& c) { return NowIf(c.lanes.moved_up_to.has_value()); }},
    {[](auto& c) { c.pools.Advance(c.budget); }, [](auto& c) { return c.pools.NextDeadline(); }},
    {[](auto& c) { c.slots.Advance(); }, [](auto& c) { return c.slots.NextDeadline(); }},
    {ResumeAfterRestore, [](auto& c) { return c.meta.grants_resume_at().value_or(kNever); }},
    {EndEndlessWaits, [](auto& c) { return c.check_waits_at; }},
    {SubmitFailures, [](auto& c) { return NowIf(!c.failures.empty()); }},
    {MakeGrants},
    // Jobs also expire as they come up for a grant.
    {SubmitFailures, [](auto& c) { return NowIf(!c.failures.empty()); }},
    {WakeWatchers},
    {TellWatchers, [](auto& c) { return NowIf(c.watchers.woken() > 0); }},
    {DropOutput, [](auto& c) { return NowIf(c.outputs.IsDropping()); }},
    {AnswerReaders, [](auto& c) { return NowIf(c.readers.woken() > 0); }},

    {[](auto& c) { c.key_records.ListSome(); }, [](auto& c) { return NowIf(c.key_records.IsListing()); }},
    {[](auto& c) { c.audit_log.Sweep(); }, [](auto& c) { return c.audit_log.NextDeadline(); }},
    {[](auto& c) { c.requests.Sweep(); }, [](auto& c) { return c.requests.NextDeadline(); }},
    {[](auto& c) { c.waits.SweepSome(); }, [](auto& c) { return NowIf(c.waits.HasSwept()); }},
    {SweepFinished, [](auto& c) { return c.outputs.IsDropping() ? kNever : AfterOutcomes(c, c.retention.NextDeadline()); }},
    {[](auto& c) { c.blobs.Sweep(); }, [](auto& c) { return c.blobs.NextDeadline(); }},
    {AnswerSweeper, [](auto& c) { return NowIf(c.blob_sweeper != 0 && c.blobs.HasDead()); }},
    {StepLongCalls, [](auto& c) { return NextLongCall(c); }},
    // It writes large values a second time, so it waits while the disk is short of room.
    {Migrate, [](auto& c) { return NowIf(c.migration.IsRunning() && c.free_bytes >= c.config->min_free_bytes()); }},
    {[](auto& c) { c.tenant_index.IndexSome(); }, [](auto& c) { return NowIf(c.tenant_index.unindexed_below() > 0); }},
    {AnswerStatsCallers, [](auto& c) { return NowIf(!c.stats_callers.empty()); }},
});

}  // namespace

void RunDueTasks(Context& c) {
  const uint64_t start = c.budget.spent();
  for (const Task& task : kTasks) {
    if (task.due != nullptr && task.due(c) > c.now()) continue;
    // Half of what is left, and never so little that a task starves.
    const uint64_t left = c.share - std::min(c.share, c.budget.spent() - start);
    c.budget.Allow(std::max(left / 2, c.share / 8));
    task.run(c);
  }
}

Time NextTaskDue(const Context& c) {
  Time next = kNever;
  for (const Task& task : kTasks) {
    if (task.due != nullptr) next = std::min(next, task.due(c));
  }
  return std::max(next, c.now());
}

}  // namespace weir::core

#include "coordinator/core/jobs/turns.h"

#include <algorithm>
#include <optional>

#include "coordinator/core/jobs/demand.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/state/prepare.h"

namespace weir::core {
namespace {

// A job that has been retried since may have an open wait too, which comes last.
bool HasWorkStopping(const Context& c, uint64_t id) {
  return c.grants.IsStopping(id) ||
         (c.waits.HasLive(id) && !c.waits.live().lower_bound({id, 0})->second->IsOpen());
}

void GiveTurn(Context& c, Sequence& sequence, Job& job) {
  Sequences::Begin(sequence);
  Progress progress = job.progress();
  // Its time in the queue counts from now, for batches and for statistics.
  progress.not_before = std::max(progress.not_before, c.now());
  if (progress.reopens) ReopenWait(c, {job.id(), progress.waits});
  progress.reopens = false;
  c.jobs.Update(job, progress);
  Place(c, job);
}

void MeetBlocker(Context& c, Sequence& sequence, const Job& first) {
  const uint64_t id = sequence.Blocker();
  const std::optional<FinishedJob> blocker = c.jobs.Finished(id);
  // Only a salvaged store can lack it.
  if (!blocker || !blocker->progress.in_sequence) return c.jobs.sequences.DropBlocker(sequence);
  const std::string type = c.jobs.specs.Fields(id).value().type();
  if (first.progress().skip_failed) return c.jobs.GiveUpPlace(id, type, v1::Job::FAILED);
  c.jobs.sequences.SetBlocked(sequence, c.types.Use(type).value_or(Handle(&first.type())));
}

void PassTurn(Context& c, Sequence& sequence) {
  Sequences& sequences = c.jobs.sequences;
  if (sequence.stopping() != 0 && !HasWorkStopping(c, sequence.stopping()))
    sequences.EndStopping(sequence);
  if (sequence.size() == 0) {
    if (sequence.stopping() == 0) sequences.Erase(sequence);
    return;
  }
  if (sequence.Turn() != 0) return;
  Job& first = *c.jobs.Find(sequence.First());
  // A failure can still be retried in its place for as long as nothing could start anyway.
  if (sequence.stopping() != 0 && first.progress().skip_failed) return;
  if (sequence.Blocker() != 0) return MeetBlocker(c, sequence, first);
  if (sequence.stopping() == 0) GiveTurn(c, sequence, first);
}

}  // namespace

void KeepTurnWhileStopping(Context& c, const Job& job, v1::Job::State state) {
  if (!c.jobs.sequences.HasTurn(job.id())) return;
  // Of a job that is running, only a success says at once that its grant is about to go.
  if ((job.IsRunning() && state != v1::Job::SUCCEEDED) || c.grants.IsStopping(job.id()) ||
      (job.progress().resumed && c.waits.HasLive(job.id()))) {
    c.jobs.sequences.AwaitStop(job.id());
  }
}

void PassTurns(Context& c) {
  while (c.jobs.sequences.HasDue() && c.budget.Step()) PassTurn(c, c.jobs.sequences.TakeDue());
}

bool IsWithinTurn(const Context& c, const Sequence& sequence, uint64_t job_id) {
  if (job_id == sequence.Turn()) return true;
  if (c.waits.OpenOf(sequence.Turn()) == nullptr) return false;
  const std::optional<v1::JobSpec> spec = c.jobs.specs.Fields(job_id);
  return spec && c.waits.IsWaitingFor(spec->parent(), job_id) &&
         IsWithinTurn(c, sequence, spec->parent());
}

bool CancelBlocker(Context& c, uint64_t id) {
  if (!c.jobs.sequences.MayHaveFailures() || !c.jobs.MayHaveEndedAs(id, v1::Job::FAILED))
    return false;
  const Progress progress = c.jobs.Finished(id).value().progress;
  if (!progress.in_sequence) return false;
  const v1::JobSpec spec = c.jobs.specs.Fields(id).value();
  c.jobs.GiveUpPlace(id, spec.type(), v1::Job::CANCELLED);
  const absl::StatusOr<Handle<Type>> type = c.types.Use(spec.type());
  if (!type.ok()) return true;
  // So that its version may be submitted again.
  if (!progress.keyless) {
    c.key_records.Close(**type, KeyNameUnder(*c.config, spec), id, v1::Job::CANCELLED,
                        /*expired=*/false);
  }
  ++(*type)->tally.finished[v1::Job::CANCELLED];
  if (c.changes.series() == 0) return true;
  c.changes.Add({id, c.now(), *type,
                 spec.tenant().empty() ? Handle<Tenant>() : c.tenants.Use(spec.tenant()),
                 progress.attempts, v1::Job::CANCELLED});
  return true;
}

bool ReopenWait(Context& c, WaitId id) {
  // It may not have let go of all its children yet, and may end again before it has linked them.
  if (const auto old = c.waits.live().find(id); old != c.waits.live().end()) {
    for (const uint64_t child : old->second->pending()) CancelIfUnwanted(c, child);
  }
  return c.waits.Reopen(id) != nullptr;
}

}  // namespace weir::core

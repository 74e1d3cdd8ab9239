// A job finds its place: it waits for its turn, for other jobs, for a time, for its key, for others
// to share a batch with, or with a ticket for its permits.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

inline Lane& LaneOf(const Job& job) { return Lanes::LaneOf(job.needs()); }
// Pipelines that have begun go first, so that a burst finishes some rather than opening them all.
inline Ticket TicketOf(const Job& job) {
  const Progress& progress = job.progress();
  return {job.id(), progress.priority, progress.resumed || progress.spawned};
}
// The most jobs that a grant in this lane may have.
inline uint32_t MaxBatchOf(const Type& type, const Lane& lane) {
  return lane.waits() ? 1 : type.settings().batch.max;
}

// Tells those who watch that the job has come into this state.
inline void NoteChange(Context& c, const Job& job, const Progress& progress, v1::Job::State state,
                       uint64_t superseded_by = 0) {
  if (c.watchers.ids() > 0) c.watchers.OnChange(job.id(), IsFinished(state), superseded_by);
  c.readers.WakeOf(job.id());
  if (c.changes.series() == 0) return;
  c.changes.Add({job.id(), c.now(), Handle(&job.type()), Handle(job.needs().tenant()),
                 progress.attempts + (state == v1::Job::RUNNING ? 1 : 0), state});
}

// The only way in which a stage changes. It gives or takes the job's ticket, so a job must be
// unplaced or running while its priority or its needs change.
void SetStage(Context& c, Job& job, Stage stage);

// The job that it waits for though no grant holds its key, or 0: the one whose follow-up it is, or
// an earlier one of its key whose children have not all stopped.
uint64_t JobAheadOf(const Context& c, const Job& job);
// Moves an unfinished job, and its grant if it has one, to a key that has no place taken that they
// need.
void ChangeKey(Context& c, Job& job, const Digest& key, bool by_tenant);

// Makes a job its key's waiting job, at the stage where it now belongs. Call it again whenever
// something that it waits for has changed. This is where it is decided what a job waits for.
void Place(Context& c, Job& job);

// The needs of a stored job under the current config, whatever `pool_keys` made `bytes`.
absl::StatusOr<Handle<Needs>> NeedsOfStored(Context& c, uint64_t id, const std::string& bytes,
                                            AttemptKind attempt_kind = AttemptKind::kFirst);

uint32_t MaxAttemptsOf(const Context& c, const Job& job);
// Moves a job to the lane where it now belongs, if its own is outdated or it asks something else of
// a worker. `needs_changed` says that its claims or its redirect have.
void UpdateLane(Context& c, Job& job, bool needs_changed = false);
// Moves jobs out of the lanes that a new config has made outdated.
void MoveToNewLanes(Context& c);

}  // namespace weir::core

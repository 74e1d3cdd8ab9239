// A caller watches jobs, and is told as they change.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

void Execute(Context& c, CallId from, const Caller& caller, const Watch& request);
void Execute(Context& c, CallId from, const Written& request);
// Does nothing unless the stream is a watcher's.
void StopWatching(Context& c, CallId stream);

// The job has come into this state.
inline void NoteChange(Context& c, const Job& job, const Progress& progress, v1::Job::State state,
                       uint64_t superseded_by = 0) {
  if (c.watchers.ids() > 0) c.watchers.OnChange(job.id(), IsFinished(state), superseded_by);
  if (c.changes.series() == 0) return;
  c.changes.Add({job.id(), c.now(), Handle(&job.type()), Handle(job.needs().tenant()),
                 progress.attempts + (state == v1::Job::RUNNING ? 1 : 0), state});
}

// Tells the watchers that have room what is new, for a bounded effort in all.
void TellWatchers(Context& c);

}  // namespace weir::core

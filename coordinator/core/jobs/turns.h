// A sequence's turn passes from one job to the next.
#pragma once

#include <cstdint>

#include "coordinator/core/state/context.h"

namespace weir::core {

// Call it for a job with a sequence that is about to finish in `state`.
void KeepTurnWhileStopping(Context& c, const Job& job, v1::Job::State state);
// Works through the sequences that are due.
void PassTurns(Context& c);

// Whether the sequence's turn is that of this job, or of one above it that waits for it.
bool IsWithinTurn(const Context& c, const Sequence& sequence, uint64_t job_id);
// Makes a FAILED job CANCELLED if it has kept its place. Returns whether it had.
bool CancelBlocker(Context& c, uint64_t id);

// Opens the last wait of a job that is retried by hand. Returns whether that is still stored.
bool ReopenWait(Context& c, WaitId id);

}  // namespace weir::core

// A job waits for other jobs: it is linked to them, has their outcomes, and goes on.
#pragma once

#include <string>

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// Opens the wait of a new job. Nothing can be waiting for that yet, so it makes no cycle.
void AwaitAfter(Context& c, uint64_t id, const v1::JobSpec& spec);
// For a job that is retried by hand. Returns whether its wait is still stored.
bool Reopen(Context& c, WaitId id);

// Names the cycle that `waiter` would close by waiting for `child`, or is empty.
std::string CycleThrough(const Context& c, uint64_t waiter, uint64_t child);
// The outcome of a child that could not be submitted.
store::Link RefusedChild(const absl::Status& why, uint64_t id = 0);

// Ends the wait if it has every outcome.
void ResumeIfDone(Context& c, Wait& wait);
// Does a bounded part of what has followed from jobs finishing and waits ending.
void AdvanceWaits(Context& c);

}  // namespace weir::core

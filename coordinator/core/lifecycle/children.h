// A job saves its state and stages its children, and when it has begun to wait, they are spawned.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::StatusOr<v1::SaveResponse> Execute(Context& c, const Caller& caller,
                                         v1::SaveRequest& request);

// Stores the wait that a grant's Ack asks for. That is the one fact from which SpawnChildren, now
// or after any restart, spawns each child once.
void AwaitChildren(Context& c, const Grant& grant, WaitId id, v1::Children& children);
// Does a bounded part of that. For a job that was retried by hand, it retries its children.
void SpawnChildren(Context& c);

}  // namespace weir::core

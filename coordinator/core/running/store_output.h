// Moves chunks from the workers' Feeds to the disk.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

void NoteEmitting(Context& c, CallId from, const Emitting& request);

Time NextOutputToStore(const Context& c);
void StoreOutput(Context& c);

// Stores all that a running grant has sent, or stops it if that can't be done.
void StoreOutputOf(Context& c, Grant& grant);
// The same for one whose attempt is about to end, and nothing more of it is shown. Returns the
// ending that it is to have instead, if some of its output was refused.
std::optional<v1::Ack> EndOutputOf(Context& c, const Grant& grant);
// The worker's stream is ending. What there is no time to store, it will send again on its next.
void EndOutputOf(Context& c, const Worker& worker);

}  // namespace weir::core

// A job fails for good, and its type's `on_failure` job is submitted in the same commit.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// For a job that has just failed. Its report waits in `c.failures`, because a job may end in the
// middle of any story.
void NoteFailure(Context& c, uint64_t id);
// Returns whether there were any.
bool SubmitFailures(Context& c);

}  // namespace weir::core

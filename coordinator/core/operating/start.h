// The coordinator starts.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

// Loads what is stored. Fails if its format is too new, or if its jobs don't fit the config.
absl::Status Load(Context& c, Now now, const JournalTime& journal);

// Starts the waits that protect work from before the start. Loading may take longer than a lease,
// and no worker can be heard meanwhile, so this comes with the first round.
void StartServing(Context& c);

// Ends the wait that follows a restore.
void ResumeAfterRestore(Context& c);

}  // namespace weir::core

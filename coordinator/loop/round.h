#pragma once

#include "absl/functional/function_ref.h"
#include "coordinator/core/core.h"
#include "coordinator/loop/inbox.h"
#include "coordinator/loop/outbox.h"

namespace weir::loop {

// One turn of the commit loop. `commit` may take the changes, and returns once they are durable. If
// it returns false then so does this, with nothing said, and the core is of no more use.
bool RunRound(Inbox::Round round, core::Core& core, absl::FunctionRef<bool(core::Effects&)> commit,
              Outbox& outbox);

}  // namespace weir::loop

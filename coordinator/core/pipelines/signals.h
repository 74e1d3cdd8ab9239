// Signals reach the waits that are for them, or queue until there is one.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

// The request's name, value and request id must have been checked, as api/signals.cc does.
absl::StatusOr<v1::SendSignalResponse> SendSignal(Context& c, const Caller& caller,
                                                  v1::SendSignalRequest& request);

// Ends an open wait for a signal, if there is one for it. Returns whether it did.
bool TakeSignal(Context& c, Wait& wait);

}  // namespace weir::core

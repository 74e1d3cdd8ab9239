// A lease is renewed, changes its length, or ends. tables/workers.h says what is stored of it.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

void Execute(Context& c, CallId from, const Renew& request);
void Execute(Context& c, CallId from, const PrepareStop& request);

// Tells the streams if the length of their leases has changed. Call it after a round's last
// command: a length that was announced and withdrawn within one round would never be stored, yet a
// stream could give it.
void AnnounceLease(Context& c);

// Removes a bounded number of the workers whose leases have ended. To be late with that is safe.
void EndLeases(Context& c);

}  // namespace weir::core

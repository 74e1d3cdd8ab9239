// A ticket that the scheduler has chosen becomes a grant.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// Makes every grant that can be made. Returns false if it stopped early, to bound the round.
bool MakeGrants(Context& c);

// A grant's permits, as Grants stores them.
absl::InlinedVector<HeldClaim, 2> ClaimsOf(std::span<const Permit> permits);

// Of a grant of this job that is made now.
Time TimeoutAt(const Context& c, const Job& job);

}  // namespace weir::core

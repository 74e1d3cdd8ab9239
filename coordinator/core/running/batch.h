// The jobs of a grant are chosen.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

// How many grants, or places in a batch, their tenant has in each of its turns.
inline uint32_t TurnOf(const Needs& needs) {
  return needs.tenant() == nullptr ? 1 : needs.tenant()->settings().weight;
}

Duration TimeoutOf(const Context& c, const Job& job);

// The job whose ticket won, and those that go with it to this worker. It lists them in `terms`,
// with their weights.
absl::InlinedVector<Job*, 1> BatchFor(const Context& c, Job& first, const Worker& worker,
                                      GrantTerms& terms);

}  // namespace weir::core

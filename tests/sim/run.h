#pragma once

#include "tests/sim/world.h"

namespace weir::sim {

// Puts a fleet through load and faults, heals it, and lets it drain. Throws a Violation at the
// first broken promise. With `only_if_quick`, it does nothing for a seed that has no quick jobs.
void Simulate(World& world, bool only_if_quick);

}  // namespace weir::sim

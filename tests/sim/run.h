#pragma once

#include <cstdint>

#include "tests/sim/world.h"

namespace weir::sim {

// The runs that have that. For resources and batches, it means only those of plain jobs.
enum class Only : uint8_t {
  kAny,
  kQuick,
  kDeploys,
  kCluster,
  kResources,
  kBatches,
  kSignals,
  kOutput,
  kSequences
};

// Puts a fleet through load and faults, heals it, and lets it drain. Throws a Violation at the
// first broken promise. It does nothing for a seed whose run is not of that kind.
void Simulate(World& world, Only only);

}  // namespace weir::sim

#pragma once

#include <cstdint>

#include "tests/sim/world.h"

namespace weir::sim {

// The runs with quick jobs, those with revisions, blobs and deletions, those with a cluster, or
// those of plain jobs with resources or batches.
enum class Only : uint8_t { kAny, kQuick, kDeploys, kCluster, kResources, kBatches };

// Puts a fleet through load and faults, heals it, and lets it drain. Throws a Violation at the
// first broken promise. It does nothing for a seed whose run is not of that kind.
void Simulate(World& world, Only only);

}  // namespace weir::sim

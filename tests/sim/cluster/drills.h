#pragma once

#include <functional>
#include <vector>

#include "tests/sim/cluster/cluster.h"
#include "tests/sim/worker.h"

namespace weir::sim {

// Puts a healed cluster through one fault alone, of which more is promised than of several at once.
// `submit` sends a few jobs that may run for minutes.
void RunDrill(World& world, Cluster& cluster, const std::vector<Worker*>& fleet,
              const std::function<void()>& submit);

}  // namespace weir::sim

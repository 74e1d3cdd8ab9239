#pragma once

#include <functional>

#include "tests/sim/checker.h"
#include "tests/sim/host.h"
#include "tests/sim/world.h"

namespace weir::sim {

inline constexpr Duration kSteadyPace = 500ms;

// With no faults, keeps new workers busy with jobs for what they have loaded. A few jobs for other
// resources, of any priority, must still start in the time that the policy allows.
void RunSteadyStream(World& world, Host& host, const Checker& checker, v1::Config config,
                     const std::function<void(v1::Hello)>& add_worker);

}  // namespace weir::sim

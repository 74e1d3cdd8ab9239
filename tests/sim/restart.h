#pragma once

#include <vector>

#include "coordinator/core/core.h"

namespace weir::sim {

// Starts a second coordinator on the disk as it is, and requires it to count those jobs as running.
// Real power cuts hit the right moment too seldom. Nothing is written.
void CheckRestartKnows(core::Disk& disk, const ConfigPtr& config, core::Now now,
                       const std::vector<uint64_t>& jobs);

}  // namespace weir::sim

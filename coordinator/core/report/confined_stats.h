// The part of the stats that a confined API key gets.
#pragma once

#include "coordinator/core/report/backlog.h"

namespace weir::core {

// It starts from nothing and copies from `whole`, so that a new field is hidden until it is added
// here.
v1::StatsResponse ConfinedStats(const Context& c, const v1::Confinement& key,
                                const std::vector<Backlog>& backlogs,
                                const v1::StatsResponse& whole);

}  // namespace weir::core

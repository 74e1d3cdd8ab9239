// What operators see. It takes time in proportion to the pools, types and workers, and not to the
// jobs or keys.
#pragma once

#include "coordinator/core/lifecycle/context.h"
#include "coordinator/core/report/suggestions.h"

namespace weir::core {

// `backlogs` are what Survey has just returned.
v1::StatsResponse StatsOf(const Context& c, const std::vector<Backlog>& backlogs, Remedy remedy);
v1::TenantStats StatsOf(const Context& c, const std::string& tenant);
v1::PoolStats StatsOf(const Context& c, const Pool& pool);

}  // namespace weir::core

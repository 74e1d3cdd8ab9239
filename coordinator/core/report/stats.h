// What operators see. It takes time in proportion to the pools, types and workers, and not to the
// jobs or keys.
#pragma once

#include "coordinator/core/report/suggestions.h"
#include "coordinator/core/state/context.h"

namespace weir::core {

// `backlogs` are what Survey has just returned.
v1::StatsResponse StatsOf(const Context& c, const std::vector<Backlog>& backlogs, Remedy remedy);
v1::TenantStats StatsOf(const Context& c, const std::string& tenant);
v1::PoolStats StatsOf(const Context& c, const Pool& pool, const std::vector<Backlog>& backlogs);

// It is answered after the round's grants. Until then, a pool whose permits have just come back
// would not look full.
inline void AskForStats(Context& c, CallId from, const Caller& caller,
                        const v1::StatsRequest& /*request*/) {
  c.stats_callers.emplace_back(from, caller);
}

}  // namespace weir::core

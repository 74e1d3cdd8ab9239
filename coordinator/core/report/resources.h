// What workers have loaded, and what they have failed to.
#pragma once

#include <string>

#include "common/resources.h"
#include "coordinator/core/state/context.h"

namespace weir::core {

// Fills in what the worker's stats say of resources, and takes that out again.
void AddResources(const Context& c, const Worker& worker, v1::WorkerStats& stats);
void HideResources(v1::WorkerStats& stats);

void AddResourceTotals(const Context& c, v1::StatsResponse& response);

// Whether the worker's last load of `name` failed, and that was lately or it is trying again. Older
// failures are not shown, since no job may ever ask for that resource again.
bool IsFailing(const Context& c, const Cache& cache, const std::string& name);

// Whether at least half of its workers are loading, or have worked for less time than that took.
// Their pace then says little about the jobs.
bool AreWarmingUp(const Context& c, const TypeSlots& type);

// Of a lane that has resources: whether the worker could run its jobs, once it had loaded those.
inline bool CouldHold(const Offer& offer, const Lane& lane) {
  return (offer.waits || !lane.waits()) && offer.cache->cache.CanHold(lane.resources()->size());
}

// The largest capacity among the lane's workers. 0 if it has none, or if one holds any job.
uint32_t LargestCapacity(const Lane& lane);
inline bool IsOversized(const ResourceSlots& needed, uint32_t largest_capacity) {
  return largest_capacity > 0 && needed.size() > largest_capacity;
}

// One of the lane's resources, if every worker that could hold them is failing to load one.
const Resource* FailingEverywhere(const Context& c, const Lane& lane);

}  // namespace weir::core

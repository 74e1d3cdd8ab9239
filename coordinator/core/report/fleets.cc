#include "coordinator/core/report/fleets.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <string>
#include <utility>

namespace weir::core {
namespace {

constexpr size_t kWorkersToPackAtOnce = 8;

// What one fleet's jobs need.
struct Workload {
  // The largest first, and then those that begin alike together.
  std::set<std::pair<int64_t, Resources>> sets;
  bool all_loaded = true;

  void Add(const Resources& set) { sets.emplace(-static_cast<int64_t>(SizeOf(set)), set); }
};

// First fit, among the last few workers.
size_t WorkersFor(const Workload& workload, uint32_t capacity) {
  std::deque<Cache> open;
  size_t count = 0;
  for (const Resources& set : workload.sets | std::views::values) {
    const auto fits = std::ranges::find_if(open, [&](const Cache& each) { return each.Fits(set); });
    if (fits != open.end()) {
      fits->Take(set);
      continue;
    }
    ++count;
    if (open.size() == kWorkersToPackAtOnce) open.pop_front();
    open.emplace_back(capacity, /*reports=*/false).Take(set);
  }
  return count;
}

uint64_t SizeOfAll(const Workload& workload) {
  std::map<std::string_view, uint32_t> sizes;
  for (const Resources& set : workload.sets | std::views::values) {
    for (const Resource& each : set) sizes[each.name] = std::max(sizes[each.name], each.size);
  }
  uint64_t size = 0;
  for (const auto& [name, each] : sizes) size += each;
  return size;
}

Resources InUse(const Cache& cache) {
  Resources used;
  for (const auto& [name, entry] : cache.entries()) {
    if (entry.grants > 0) used.push_back({name, entry.size});
  }
  return used;
}

}  // namespace

Fleets::Fleets(const Context& c, const std::vector<Backlog>& backlogs) {
  std::map<std::pair<std::set<const Type*>, std::set<std::string>>, Fleet*> by_service;
  std::map<Fleet*, Workload> workloads;
  for (const auto& [instance, worker] : c.workers.all()) {
    const Connection& connection = worker->connection();
    const WorkerCache* own = c.slots.caches().Find(worker->id());
    if (own == nullptr || connection.draining || connection.types.empty()) continue;
    std::set<const Type*> types;
    for (const Handle<Type>& type : connection.types) types.insert(type.get());
    const auto& tenants = connection.caller.confinement().tenants();
    Fleet*& fleet = by_service[{types, {tenants.begin(), tenants.end()}}];
    if (fleet == nullptr) {
      fleet = &all_.emplace_back(Fleet{{types.begin(), types.end()}, tenants.empty()});
      std::ranges::sort(fleet->types, {}, &Type::name);
    }
    by_worker_[worker->id()] = fleet;
    ++fleet->workers;
    fleet->slots = std::max(fleet->slots, worker->slots());
    fleet->capacity = std::max(fleet->capacity, own->cache.capacity());
    if (const Resources used = InUse(own->cache); !used.empty()) workloads[fleet].Add(used);
  }
  for (const Backlog& backlog : backlogs) {
    const Lane& lane = *backlog.lane;
    Fleet* fleet = Find(lane);
    if (fleet == nullptr || !backlog.Contends()) continue;
    const ResourceSlots& wanted = *lane.resources();
    Workload& workload = workloads[fleet];
    workload.Add(wanted.resources());
    workload.all_loaded &= wanted.workers(lane.waits()) > wanted.swapping().size();
  }
  for (const auto& [fleet, workload] : workloads) {
    c.budget.Visit(workload.sets.size());
    fleet->size = SizeOfAll(workload);
    fleet->needed = WorkersFor(workload, fleet->capacity);
    if (workload.all_loaded) fleet->needed = std::min(fleet->needed, fleet->workers);
  }
}

Fleet* Fleets::Find(const Lane& lane) const {
  if (lane.resources() == nullptr || lane.type()->offers().empty()) return nullptr;
  const auto found = by_worker_.find(lane.type()->offers().begin()->first);
  return found == by_worker_.end() ? nullptr : found->second;
}

}  // namespace weir::core

#include "coordinator/core/report/resources.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "common/limits.h"

namespace weir::core {
namespace {

using ShownResource = v1::WorkerStats::Resource;

constexpr Duration kShowFailureFor = std::chrono::minutes(5);

// The latest first, and few enough to leave room for what is loaded.
void AddFailures(const Context& c, const Cache& cache, v1::WorkerStats& stats) {
  std::vector<std::pair<Duration, std::string>> by_age;
  for (const auto& [name, failure] : cache.failures()) {
    if (IsFailing(c, cache, name))
      by_age.emplace_back(c.now() - (failure.barred_until - failure.bar), name);
  }
  std::ranges::sort(by_age);
  for (const auto& [age, name] : by_age) {
    if (std::cmp_equal(stats.resources_size(), kMaxShown / 2)) return;
    ShownResource& shown = *stats.add_resources();
    shown.set_name(name);
    shown.set_state(ShownResource::FAILED);
    shown.set_error(cache.failures().at(name).error);
  }
}

void AddEntries(const Cache& cache, v1::WorkerStats& stats) {
  std::vector<std::tuple<ShownResource::State, uint64_t, std::string_view, uint32_t>> ranked;
  for (const auto& [name, entry] : cache.entries()) {
    stats.set_capacity_used(stats.capacity_used() + entry.size);
    if (cache.failures().contains(name)) continue;
    const auto loaded = entry.grants > 0 ? ShownResource::IN_USE : ShownResource::IDLE;
    ranked.emplace_back(cache.Awaits(name) ? ShownResource::LOADING : loaded, ~entry.used, name,
                        entry.size);
  }
  std::ranges::sort(ranked);
  for (const auto& [state, age, name, size] : ranked) {
    if (std::cmp_equal(stats.resources_size(), kMaxShown)) return;
    ShownResource& shown = *stats.add_resources();
    shown.set_name(std::string(name));
    shown.set_size(size);
    shown.set_state(state);
  }
}

}  // namespace

void AddResources(const Context& c, const Worker& worker, v1::WorkerStats& stats) {
  const WorkerCache* own = c.slots.caches().Find(worker.id());
  if (own == nullptr) return;
  c.budget.Visit(own->cache.entries().size());
  stats.set_capacity(own->cache.capacity());
  AddFailures(c, own->cache, stats);
  AddEntries(own->cache, stats);
  stats.set_loads(own->loads);
  if (own->loads > 0) *stats.mutable_load_time() = ToProto(own->load_time);
  if (!own->swapping_to) return;
  for (const Resource& each : own->swapping_to->resources()) stats.add_swapping_to(each.name);
}

void HideResources(v1::WorkerStats& stats) {
  stats.clear_resources();
  stats.clear_swapping_to();
  stats.clear_capacity();
  stats.clear_capacity_used();
  stats.clear_loads();
  stats.clear_load_time();
}

void AddResourceTotals(const Context& c, v1::StatsResponse& response) {
  std::map<std::string_view, v1::ResourceStats> totals;
  for (const auto& [name, counts] : c.slots.caches().load_counts()) {
    v1::ResourceStats& total = totals[name];
    total.set_loads(counts.loads);
    total.set_failed_loads(counts.failures);
    *total.mutable_load_time() = ToProto(counts.time);
  }
  const auto total_of = [&](std::string_view name) {
    return totals.size() < kMaxLoaded || totals.contains(name) ? &totals[name] : nullptr;
  };
  for (const auto& [instance, worker] : c.workers.all()) {
    const WorkerCache* own = c.slots.caches().Find(worker->id());
    if (own == nullptr) continue;
    for (const auto& [name, entry] : own->cache.entries()) {
      v1::ResourceStats* total = total_of(NameWithoutKey(name));
      if (total != nullptr && !own->cache.Awaits(name)) total->set_loaded(total->loaded() + 1);
    }
    std::set<v1::ResourceStats*> failing;
    for (const auto& [name, failure] : own->cache.failures()) {
      if (IsFailing(c, own->cache, name)) failing.insert(total_of(NameWithoutKey(name)));
    }
    failing.erase(nullptr);
    for (v1::ResourceStats* total : failing)
      total->set_failing_workers(total->failing_workers() + 1);
  }
  for (auto& [name, total] : totals) {
    total.set_name(std::string(name));
    *response.add_resources() = std::move(total);
  }
}

bool IsFailing(const Context& c, const Cache& cache, const std::string& name) {
  const auto failure = cache.failures().find(name);
  return failure != cache.failures().end() &&
         (c.now() < failure->second.barred_until + kShowFailureFor ||
          cache.entries().contains(name));
}

bool AreWarmingUp(const Context& c, const TypeSlots& type) {
  const size_t warming = std::ranges::count_if(type.offers(), [&](const auto& entry) {
    const WorkerCache& worker = *entry.second->cache;
    return worker.loading ||
           (worker.loads > 0 && c.now() < worker.loaded_at + worker.last_load_time);
  });
  return warming > 0 && 2 * warming >= type.offers().size();
}

uint32_t LargestCapacity(const Lane& lane) {
  uint32_t largest = 0;
  for (const auto& [worker, offer] : lane.type()->offers()) {
    if (lane.waits() && !offer->waits) continue;
    if (offer->cache->cache.capacity() == 0) return 0;
    largest = std::max(largest, offer->cache->cache.capacity());
  }
  return largest;
}

const Resource* FailingEverywhere(const Context& c, const Lane& lane) {
  const Resources& needed = lane.resources()->resources();
  const Resource* failing = nullptr;
  for (const auto& [worker, offer] : lane.type()->offers()) {
    if (!CouldHold(*offer, lane)) continue;
    const Cache& cache = offer->cache->cache;
    const auto found = std::ranges::find_if(
        needed, [&](const Resource& each) { return IsFailing(c, cache, each.name); });
    if (found == needed.end()) return nullptr;
    failing = &*found;
  }
  return failing;
}

}  // namespace weir::core

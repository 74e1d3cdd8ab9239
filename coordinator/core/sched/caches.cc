#include "coordinator/core/sched/caches.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/limits.h"
#include "common/resources.h"
#include "coordinator/core/sched/slots.h"
#include "coordinator/core/sched/wants.h"

namespace weir::core {

void ResourceSlots::Remove(Wanted& wanted) {
  std::erase(wanted_, &wanted);
  while (wanted_.empty() && !swapping_.empty()) owner_.CallOffSwap(*swapping_.begin());
}

void ResourceSlots::CallOffSwapsAbove(int32_t priority) {
  for (const uint64_t worker : std::set(swapping_)) {
    const int32_t its = owner_.Find(worker)->swap_priority;
    if (its > priority && its != WorkerCache::kYielding) owner_.CallOffSwap(worker);
  }
}

void ResourceSlots::CountWorker(size_t waits, int change) {
  workers_[waits] += change;
  if (workers_[waits] != (change > 0 ? 1 : 0)) return;
  for (Wanted* wanted : wanted_) wanted->List();
}

void ResourceSlots::OnUnused() {
  for (const Resource& each : resources()) owner_.by_name_.erase({type_.get(), each.name, id_});
  owner_.all_.erase({type_.get(), resources()});
}

Handle<ResourceSlots> Caches::Use(TypeSlots& type, const Resources& resources) {
  std::unique_ptr<ResourceSlots>& slots = all_[{&type, resources}];
  if (slots) return Handle(slots.get());
  slots = std::make_unique<ResourceSlots>(*this, ++last_id_, Handle(&type), resources);
  Handle handle(slots.get());
  for (const Resource& each : resources) by_name_[{&type, each.name, last_id_}] = slots.get();
  for (const auto& [worker, offer] : type.offers()) {
    if (!offer->cache->cache.Has(resources)) continue;
    offer->warm[last_id_].slots = handle;
    slots_.List(*offer);
  }
  return handle;
}

void Caches::Connect(uint64_t worker, uint32_t capacity, bool reports) {
  workers_.try_emplace(worker, WorkerCache{Timer(worker), Cache(capacity, reports)});
}

void Caches::Disconnect(uint64_t worker) {
  if (WorkerCache* found = Find(worker)) bars_.Clear(*found);
  workers_.erase(worker);
}

WorkerCache* Caches::Find(uint64_t worker) {
  const auto found = workers_.find(worker);
  return found == workers_.end() ? nullptr : &found->second;
}

const WorkerCache* Caches::Find(uint64_t worker) const {
  const auto found = workers_.find(worker);
  return found == workers_.end() ? nullptr : &found->second;
}

void Caches::Take(uint64_t id, const Resources& resources, int32_t priority,
                  std::optional<Duration> swap_after) {
  WorkerCache& worker = workers_.at(id);
  Resources added;
  for (const Resource& each : resources) {
    if (!worker.cache.entries().contains(each.name)) added.push_back(each);
  }
  const bool drained = !worker.cache.IsInUse() || (worker.swapping_to && worker.swap_drains);
  worker.cache.Take(resources);
  worker.granted_at = now_;
  if (worker.swapping_to && worker.swap_priority == WorkerCache::kYielding)
    worker.yielded_at = now_;
  worker.priority = priority;
  if (!added.empty()) {
    if (!worker.loading) worker.last_load_time = {};
    worker.loading = worker.cache.IsLoading();
    worker.loaded_at = now_;
    worker.swap_after = swap_after;
    worker.drained = drained;
    if (drained) worker.drained_at = now_;
  }
  SetSwap(worker, nullptr);
  Relist(worker, added);
}

void Caches::Restore(uint64_t id, const Resources& resources) {
  WorkerCache& worker = workers_.at(id);
  worker.cache.Take(resources);
  worker.loading = worker.cache.IsLoading();
  worker.loaded_at = worker.drained_at = now_;
  worker.drained = true;
  Relist(worker, resources);
}

void Caches::Release(uint64_t id, const Resources& resources, bool succeeded) {
  WorkerCache* worker = Find(id);
  if (worker == nullptr) return;
  if (succeeded) worker->cache.OnSuccess(resources);
  worker->cache.Release(resources);
  worker->loading = worker->loading && worker->cache.IsLoading();
  Relist(*worker);
}

void Caches::OnLoad(uint64_t id, const std::string& name, Duration took) {
  WorkerCache& worker = workers_.at(id);
  ++worker.loads;
  worker.load_time += took;
  worker.last_load_time += took;
  if (LoadCounts* counts = CountsOf(name)) {
    ++counts->loads;
    counts->time += took;
    counts->last_time = took;
  }
}

void Caches::Report(uint64_t id, const Resources& loaded) {
  WorkerCache& worker = workers_.at(id);
  Resources added;
  for (const Resource& each : loaded) {
    if (!worker.cache.entries().contains(each.name)) added.push_back(each);
  }
  worker.cache.Report(loaded);
  if (std::exchange(worker.loading, worker.cache.IsLoading())) {
    worker.loaded_at = now_;
    if (worker.drained) worker.drained_at = now_;
  }
  Relist(worker, added);
}

void Caches::OnFailure(uint64_t id, const std::string& name, std::string error) {
  if (LoadCounts* counts = CountsOf(name)) ++counts->failures;
  WorkerCache* worker = Find(id);
  if (worker == nullptr) return;
  worker->cache.OnFailure(name, std::move(error), now_);
  bars_.Set(*worker, worker->cache.NextEndOfBar(now_));
  if (worker->swapping_to && worker->cache.IsBarred(worker->swapping_to->resources(), now_))
    SetSwap(*worker, nullptr);
  Relist(*worker);
}

bool Caches::CanLoad(const Offer& offer, const ResourceSlots& needed) const {
  const Cache& cache = offer.cache->cache;
  return cache.CanHold(needed.size()) && !cache.IsBarred(needed.resources(), now_) &&
         (!offer.use.stale || cache.Has(needed.resources()));
}

bool Caches::IsOpenTo(const Offer& offer, const ResourceSlots& needed) const {
  const ResourceSlots* next = offer.cache->swapping_to.get();
  return (next == nullptr || next == &needed) && CanLoad(offer, needed) &&
         offer.cache->cache.Fits(needed.resources());
}

bool Caches::HasWarmJobs(uint64_t worker) const {
  return std::ranges::any_of(slots_.OffersOf(worker), [](const std::unique_ptr<Offer>& offer) {
    return std::ranges::any_of(offer->warm,
                               [](const auto& warm) { return warm.second.slots->IsWanted(); });
  });
}

bool Caches::MayYetBeLoaded(const ResourceSlots& needed, bool waits) {
  return std::ranges::any_of(needed.type().offers(), [&](const auto& entry) {
    const Offer& offer = *entry.second;
    const Cache& cache = offer.cache->cache;
    return (offer.waits || !waits) && cache.CanHold(needed.size()) &&
           cache.FailureOf(needed.resources()) == nullptr;
  });
}

Duration Caches::TimeToLoad(const Cache& cache, const Resources& resources) const {
  Duration time{};
  for (const Resource& each : resources) {
    if (cache.entries().contains(each.name)) continue;
    const auto counts = load_counts_.find(std::string(NameWithoutKey(each.name)));
    if (counts != load_counts_.end()) time += counts->second.last_time;
  }
  return time;
}

void Caches::BeginSwap(const Offer& offer, ResourceSlots& to, int32_t priority) {
  SetSwap(*offer.cache, &to);
  offer.cache->swap_priority = priority;
  offer.cache->swap_drains = !offer.cache->cache.Fits(to.resources());
  slots_.OfferOf(offer.worker, &to.type())->warm[to.id_].slots = Handle(&to);
  Relist(*offer.cache);
}

bool Caches::CallOffReadySwaps() {
  std::vector<uint64_t> ready;
  for (const uint64_t id : swapping_) {
    const WorkerCache& worker = workers_.at(id);
    if (slots_.FreeOf(id) > 0 && worker.cache.Fits(worker.swapping_to->resources()))
      ready.push_back(id);
  }
  for (const uint64_t id : ready) CallOffSwap(id);
  return !ready.empty();
}

void Caches::Join(Offer& offer) {
  for (const auto& [name, entry] : offer.cache->cache.entries()) AddWarm(offer, name);
  if (!offer.warm.empty()) slots_.List(offer);
}

void Caches::Leave(uint64_t worker) {
  for (const std::unique_ptr<Offer>& offer : slots_.OffersOf(worker)) {
    SetSwap(*offer->cache, nullptr);
    DropWarm(*offer, /*all=*/true);
  }
}

void Caches::Advance() {
  if (wake_at_ <= now_) wake_at_ = kNever;
  while (WorkerCache* worker = bars_.PopDue(now_)) {
    bars_.Set(*worker, worker->cache.NextEndOfBar(now_));
    Relist(*worker);
  }
}

void Caches::CallOffSwap(uint64_t id) {
  WorkerCache& worker = workers_.at(id);
  SetSwap(worker, nullptr);
  Relist(worker);
}

void Caches::SetSwap(WorkerCache& worker, ResourceSlots* to) {
  const uint64_t id = worker.timer.id();
  if (worker.swapping_to) {
    worker.swapping_to->swapping_.erase(id);
    swapping_.erase(id);
  }
  worker.swapping_to = Handle(to);
  if (to == nullptr) return;
  to->swapping_.insert(id);
  swapping_.insert(id);
}

void Caches::AddWarm(Offer& offer, const std::string& name) {
  const TypeSlots* type = offer.type.get();
  const auto end = by_name_.upper_bound({type, name, UINT64_MAX});
  for (auto each = by_name_.lower_bound({type, name, 0}); each != end; ++each) {
    ResourceSlots& slots = *each->second;
    if (offer.cache->cache.Has(slots.resources())) offer.warm[slots.id_].slots = Handle(&slots);
  }
}

void Caches::DropWarm(Offer& offer, bool all) {
  for (auto each = offer.warm.begin(); each != offer.warm.end();) {
    Offer::Warm& warm = each->second;
    ResourceSlots& slots = *warm.slots;
    if (!all &&
        (offer.cache->swapping_to.get() == &slots || offer.cache->cache.Has(slots.resources()))) {
      ++each;
      continue;
    }
    for (const size_t i : {0, 1}) {
      slots.free.trees[i].Erase(warm.nodes[i]);
      if (warm.counted[i]) slots.CountWorker(i, -1);
    }
    each = offer.warm.erase(each);
  }
}

void Caches::Relist(WorkerCache& worker, std::span<const Resource> added) {
  for (const std::unique_ptr<Offer>& offer : slots_.OffersOf(worker.timer.id())) {
    for (const Resource& each : added) AddWarm(*offer, each.name);
    DropWarm(*offer, /*all=*/false);
    slots_.List(*offer);
  }
}

LoadCounts* Caches::CountsOf(const std::string& name) {
  const std::string plain(NameWithoutKey(name));
  if (load_counts_.size() == kMaxLoaded && !load_counts_.contains(plain)) return nullptr;
  return &load_counts_[plain];
}

}  // namespace weir::core

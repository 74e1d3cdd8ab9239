#include "coordinator/core/sched/pools.h"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>
#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::core {

Handle<Bucket> Pool::Use(const std::string& key) {
  if (Whole() != nullptr) return Handle(Whole());
  const std::string& own_key = spec_.per_key ? key : std::string();
  std::unique_ptr<Bucket>& bucket = buckets_[own_key];
  if (!bucket) bucket = std::make_unique<Bucket>(++owner_.last_id_, *this, own_key);
  if (own_key.empty()) keyless_ = bucket.get();
  return Handle(bucket.get());
}

uint32_t Pool::WorkingLimit() const {
  const bool adapts = spec_.settings.adaptive_min && Whole() != nullptr;
  return adapts ? Whole()->working_limit() : spec_.limit;
}

const SetKey* Pool::FindSetKey(const std::string& key) const {
  if (owner_.set_keys_.empty()) return nullptr;
  const auto found = owner_.set_keys_.find({name_, key});
  return found == owner_.set_keys_.end() ? nullptr : &found->second;
}

void Pool::VisitSetKeys(const std::string& first,
                        absl::FunctionRef<bool(const std::string&)> visit) const {
  auto next = owner_.set_keys_.lower_bound({name_, first});
  while (next != owner_.set_keys_.end() && next->first.first == name_ && visit(next->first.second))
    ++next;
}

const PoolSettings& Pool::SettingsOf(const std::string& key, const SetKey* set) const {
  if (set != nullptr && set->version_ == owner_.version_) return set->in_force_;
  const auto own = spec_.overrides.find(key);
  const PoolSettings& configured = own == spec_.overrides.end() ? spec_.settings : own->second;
  if (set == nullptr) return configured;
  set->version_ = owner_.version_;
  const PoolSettings& asked = set->asked_;
  PoolSettings& settings = set->in_force_ = configured;
  if (asked.limit > 0) settings.limit = asked.limit;
  if (asked.rate.empty()) return settings;
  settings.rate = asked.rate;
  settings.interval = asked.interval;
  settings.per_period = asked.per_period;
  return settings;
}

std::vector<const Bucket*> Pool::BusyKeys(size_t most) const {
  std::vector<const Bucket*> busy;
  for (const std::vector<Bucket*>& alike : by_load_ | std::views::reverse) {
    busy.insert(busy.end(), alike.begin(),
                alike.begin() + std::min(alike.size(), most - busy.size()));
  }
  // Idle keys are not listed by load.
  for (auto next = buckets_.begin(); next != buckets_.end() && busy.size() < most; ++next) {
    if (next->second->load_class_ == 0) busy.push_back(next->second.get());
  }
  return busy;
}

void Pool::ListByLoad(Bucket& bucket) {
  const uint32_t load_class = spec_.per_key ? std::bit_width(bucket.queued_ + bucket.used_) : 0;
  if (load_class == bucket.load_class_) return;
  if (bucket.load_class_ > 0) {
    std::vector<Bucket*>& alike = by_load_[bucket.load_class_];
    alike[bucket.load_place_] = alike.back();
    alike.back()->load_place_ = bucket.load_place_;
    alike.pop_back();
  }
  bucket.load_class_ = load_class;
  if (load_class == 0) return;
  bucket.load_place_ = by_load_[load_class].size();
  by_load_[load_class].push_back(&bucket);
}

void Pool::ListIfTroubled(Bucket& bucket) {
  const bool troubled = spec_.per_key && bucket.IsTroubled();
  if (std::exchange(bucket.listed_as_troubled_, troubled) == troubled) return;
  troubled ? void(troubled_[bucket.timer.id()] = &bucket)
           : void(troubled_.erase(bucket.timer.id()));
}

void Pool::Reconfigure(Bucket& bucket, const SetKey* set) {
  bucket.set_ = set;
  bucket.Reconfigure();
  if (!bucket.in_use()) Rest(bucket);
}

// Decides what becomes of a bucket that is not in use.
void Pool::Rest(Bucket& bucket) {
  if (&bucket == Whole() && !removed_) return owner_.timers_.Clear(bucket);
  const Time rests_at = bucket.RestsAt();
  if (removed_ || rests_at <= owner_.now_) return Erase(bucket);
  owner_.timers_.Set(bucket, rests_at);
}

void Pool::Erase(Bucket& bucket) {
  bucket.state_ = {};
  bucket.Save();
  troubled_.erase(bucket.timer.id());
  owner_.timers_.Clear(bucket);
  if (&bucket == keyless_) keyless_ = nullptr;
  buckets_.erase(buckets_.find(bucket.key()));
}

void Pools::Configure(const std::map<std::string, PoolSpec>& specs) {
  for (auto entry = pools_.begin(); entry != pools_.end();) {
    if (specs.contains(entry->first)) {
      ++entry;
      continue;
    }
    entry->second->removed_ = true;
    unvisited_[entry->first].clear();
    removed_[entry->first] = std::move(entry->second);
    entry = pools_.erase(entry);
  }
  for (const auto& [name, spec] : specs) {
    std::unique_ptr<Pool>& pool = pools_[name];
    if (auto back = removed_.extract(name)) pool = std::move(back.mapped());
    if (!pool) pool = std::make_unique<Pool>(*this, name);
    pool->removed_ = false;
    if (pool->spec_ == spec) continue;
    pool->spec_ = spec;
    ++version_;
    pool->activity.SetLimit(now_, pool->WorkingLimit());
    pool->wait_list.WakeAll();
    if (!pool->buckets_.empty()) unvisited_[name].clear();
  }
}

void Pools::Load() {
  states_.Load([&](const std::string& name, const std::string& key, const BucketState& state) {
    const auto pool = pools_.find(name);
    if (pool == pools_.end() || (!key.empty() && !pool->second->spec_.per_key)) return false;
    pool->second->Use(key)->Load(state);
    return true;
  });
}

void Pools::Set(const std::string& pool, const std::string& key, const PoolSettings& asked) {
  SetKey* set = nullptr;
  if (asked.limit == 0 && asked.rate.empty()) {
    set_keys_.erase({pool, key});
  } else {
    set = &set_keys_[{pool, key}];
    set->asked_ = asked;
    set->version_ = 0;
  }
  const auto& owners = pools_.contains(pool) ? pools_ : removed_;
  const auto owner = owners.find(pool);
  if (owner == owners.end() || !owner->second->buckets_.contains(key)) return;
  owner->second->Reconfigure(*owner->second->buckets_.at(key), set);
}

absl::StatusOr<Pool*> Pools::Find(const std::string& name) const {
  if (const auto found = pools_.find(name); found != pools_.end()) return found->second.get();
  std::vector<std::string> known;
  known.reserve(pools_.size());
  for (const auto& entry : pools_) known.push_back(entry.first);
  const std::string hint = DidYouMean(name, known);
  return Invalid("no pool named {}{}", Quote(name),
                 hint.empty() ? "; declare it in the config, or with `weir pool set`" : hint);
}

void Pools::Advance(Budget& budget) {
  constexpr size_t kVisitsForBucket = 8;  // Each is looked up by its key.
  while (timers_.Next() <= now_ && budget.Step()) {
    budget.Visit(kVisitsForBucket);
    Bucket& bucket = *timers_.PopDue(now_);
    bucket.in_use() ? bucket.wait_list.WakeAll() : bucket.pool().Erase(bucket);
  }
  while (!unvisited_.empty() && budget.Step()) {
    budget.Visit(kVisitsForBucket);
    auto& [name, key] = *unvisited_.begin();
    Pool& pool = *(pools_.contains(name) ? pools_ : removed_).at(name);
    const auto next = pool.buckets_.lower_bound(key);
    if (next == pool.buckets_.end()) {
      unvisited_.erase(unvisited_.begin());
      continue;
    }
    Bucket& bucket = *next->second;
    key = bucket.key() + '\0';
    pool.Reconfigure(bucket, pool.FindSetKey(bucket.key()));
  }
  std::erase_if(removed_, [&](const auto& entry) {
    return entry.second->buckets_.empty() && !unvisited_.contains(entry.first);
  });
}

}  // namespace weir::core

#include "coordinator/core/pools.h"

#include <algorithm>
#include <vector>

#include "common/text.h"

namespace weir::core {

uint32_t Pool::WorkingLimit() const {
  const bool adapts = config.has_adaptive() && !config.per_key() && !buckets.empty();
  return adapts ? buckets.begin()->second->working_limit() : config.limit();
}

void Pools::Configure(const v1::Config& config, const store::Overrides& overrides) {
  absl::btree_map<std::string, v1::PoolConfig> wanted;
  for (const auto& entry : config.pools()) wanted[entry.first] = entry.second;
  for (const auto& entry : overrides.limits()) wanted[entry.first].set_limit(entry.second);

  for (auto entry = pools_.begin(); entry != pools_.end();) {
    if (wanted.contains(entry->first)) {
      ++entry;
      continue;
    }
    auto& buckets = entry->second->buckets;
    while (!buckets.empty()) Erase(*buckets.begin()->second);
    entry = pools_.erase(entry);
  }
  for (auto& [name, pool_config] : wanted) {
    std::unique_ptr<Pool>& pool = pools_[name];
    if (!pool) pool = std::make_unique<Pool>(Pool{.name = name});
    pool->config = std::move(pool_config);
    pool->overridden = overrides.limits().contains(name);
    pool->paused = std::ranges::count(overrides.paused_pools(), name) > 0;
    for (const auto& [key, bucket] : pool->buckets) {
      bucket->Configure(now_);
      bucket->Wake();
      Save(*bucket);
      // The one bucket of a pool without keys never rests, but it does once the pool has them.
      if (pool->config.per_key() && bucket->users == 0 && bucket->due == kNever) {
        timers_.Set(*bucket, bucket->RestsAt(now_));
      }
    }
    pool->activity.SetLimit(now_, pool->WorkingLimit());
  }
}

void Pools::Restore() {
  records_.Scan(Table::kBuckets, {}, [&](std::string_view row, std::string_view value) {
    const auto [name, key] = SplitRow(row);
    const auto pool = pools_.find(name);
    if (pool == pools_.end() || (!key.empty() && !pool->second->config.per_key())) {
      records_.Delete(Table::kBuckets, row);
      return true;
    }
    Bucket& bucket = Use(*pool->second, key);
    bucket.Restore(Parse<store::BucketRecord>(value), now_);
    bucket.stored = true;
    bucket.pool.activity.SetLimit(now_, bucket.pool.WorkingLimit());
    Unuse(bucket);
    return true;
  });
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

Bucket& Pools::Use(Pool& pool, const std::string& key) {
  const std::string& bucket_key = pool.config.per_key() ? key : std::string();
  std::unique_ptr<Bucket>& bucket = pool.buckets[bucket_key];
  if (!bucket) bucket = std::make_unique<Bucket>(++last_id_, pool, bucket_key);
  ++bucket->users;
  return *bucket;
}

void Pools::Unuse(Bucket& bucket) {
  if (--bucket.users > 0) return;
  if (bucket.key.empty() && !bucket.pool.config.per_key()) {
    timers_.Clear(bucket);
  } else if (const Time rests_at = bucket.RestsAt(now_); rests_at > now_) {
    timers_.Set(bucket, rests_at);
  } else {
    Erase(bucket);
  }
}

void Pools::Save(Bucket& bucket) {
  bucket.pool.activity.SetLimit(now_, bucket.pool.WorkingLimit());
  const store::BucketRecord record = bucket.Record(now_);
  const bool was_stored = std::exchange(bucket.stored, record.ByteSizeLong() > 0);
  if (bucket.stored) {
    records_.Write(Table::kBuckets, ScopedRow(bucket.pool.name, bucket.key), record);
  } else if (was_stored) {
    records_.Delete(Table::kBuckets, ScopedRow(bucket.pool.name, bucket.key));
  }
}

void Pools::Advance() {
  while (Bucket* bucket = timers_.PopDue(now_)) {
    if (bucket->users > 0) {
      bucket->Wake();
    } else {
      Erase(*bucket);
    }
  }
}

void Pools::Erase(Bucket& bucket) {
  WEIR_CHECK(bucket.users == 0);
  timers_.Clear(bucket);
  if (bucket.stored) records_.Delete(Table::kBuckets, ScopedRow(bucket.pool.name, bucket.key));
  auto& buckets = bucket.pool.buckets;
  buckets.erase(buckets.find(bucket.key));
}

}  // namespace weir::core

#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "coordinator/core/sched/bucket.h"
#include "coordinator/core/tables/activity.h"
#include "coordinator/core/tables/budget.h"

namespace weir::core {

class Pools;

// A pool as the config and the operators want it.
struct PoolSpec {
  bool operator==(const PoolSpec&) const = default;

  PoolSettings settings;
  std::map<std::string, PoolSettings> overrides;  // By key.
  uint32_t limit = 0;                             // As shown: 0 if it has only a rate.
  bool per_key = false;
  bool per_tenant = false;  // It is `per_key`, and the keys are tenants.
  bool overridden = false;
  bool paused = false;
};

// The limit or the rate that an operator has set for one key, on top of the config's.
class SetKey {
 private:
  friend class Pool;
  friend class Pools;

  PoolSettings asked_;  // A limit of 0, or no rate, leaves that as it is.
  // Worked out when it is next used, so that a new config need not visit every key.
  mutable PoolSettings in_force_;
  mutable uint64_t version_ = 0;
};

// One pool, and its buckets. Its totals are those of its buckets, kept as they change. A key has a
// bucket only while it is in use or has something to remember.
class Pool {
 public:
  Pool(Pools& owner, std::string name) : owner_(owner), name_(std::move(name)) {}

  // A pool that is not `per_key` has one bucket, whatever the key.
  Handle<Bucket> Use(const std::string& key);
  void CountQueued(int64_t change) { queued_ += change; }

  const std::string& name() const { return name_; }
  const PoolSpec& spec() const { return spec_; }
  uint64_t used() const { return used_; }
  uint64_t queued() const { return queued_; }
  uint64_t open_breakers() const { return open_breakers_; }
  // Where an adaptive pool without keys stands now, and otherwise the limit.
  uint32_t WorkingLimit() const;

  // Of any key, whether or not it has a bucket.
  const PoolSettings& SettingsOf(const std::string& key) const {
    return SettingsOf(key, FindSetKey(key));
  }
  // Null if the key has not been set.
  const SetKey* FindSetKey(const std::string& key) const;
  // The keys that have been set, in order from `first`, for as long as `visit` returns true.
  void VisitSetKeys(const std::string& first,
                    absl::FunctionRef<bool(const std::string&)> visit) const;

  // By key.
  const std::map<std::string, std::unique_ptr<Bucket>>& buckets() const { return buckets_; }
  // The one bucket of a pool without keys, or null.
  Bucket* Whole() const { return spec_.per_key ? nullptr : keyless_; }
  // Up to `most` of the keys with the most queued and used. None that is left out has twice the
  // load of one that is not.
  std::vector<const Bucket*> BusyKeys(size_t most) const;
  // By their ids.
  const std::map<uint64_t, const Bucket*>& troubled_keys() const { return troubled_; }

  Activity activity;
  WaitList wait_list;  // For the end of a pause.

 private:
  friend class Bucket;
  friend class Pools;

  const PoolSettings& SettingsOf(const std::string& key, const SetKey* set) const;
  void ListByLoad(Bucket& bucket);
  void ListIfTroubled(Bucket& bucket);
  void Reconfigure(Bucket& bucket, const SetKey* set);
  void Rest(Bucket& bucket);
  void Erase(Bucket& bucket);

  Pools& owner_;
  const std::string name_;
  PoolSpec spec_;
  bool removed_ = false;

  std::map<std::string, std::unique_ptr<Bucket>> buckets_;
  Bucket* keyless_ = nullptr;
  std::map<uint64_t, const Bucket*> troubled_;
  // By the number of bits in their load, so that a bucket seldom has to move.
  std::array<std::vector<Bucket*>, 65> by_load_;
  uint64_t used_ = 0;
  uint64_t queued_ = 0;
  uint64_t open_breakers_ = 0;
  uint64_t permits_ = 0;
};

// Every pool, and the buckets' timers. No call here does work in proportion to the number of keys:
// new settings are in force at once, and Advance visits the buckets afterwards, in steps.
class Pools {
 public:
  Pools(BucketStates& states, const Time& now) : states_(states), now_(now) {}

  // A pool that is left out can no longer be found, and goes when its last bucket does.
  void Configure(const std::map<std::string, PoolSpec>& specs);
  void Load();
  // Takes the limit, unless it is 0, and the rate, if it has one. With neither, the key is reset.
  // What is set lasts even while the pool is missing, or has no keys.
  void Set(const std::string& pool, const std::string& key, const PoolSettings& asked);
  size_t set_keys() const { return set_keys_.size(); }

  absl::StatusOr<Pool*> Find(const std::string& name) const;
  // By name.
  const std::map<std::string, std::unique_ptr<Pool>>& all() const { return pools_; }

  Time NextDeadline() const { return unvisited_.empty() ? timers_.Next() : now_; }
  void Advance(Budget& budget);

 private:
  friend class Bucket;
  friend class Pool;

  BucketStates& states_;
  const Time& now_;
  std::map<std::pair<std::string, std::string>, SetKey> set_keys_;  // By pool and key.
  uint64_t version_ = 1;  // It rises when any pool's settings change.
  std::map<std::string, std::unique_ptr<Pool>> pools_;
  std::map<std::string, std::unique_ptr<Pool>> removed_;
  // For each pool whose settings have changed, the first key that has not been visited since.
  std::map<std::string, std::string> unvisited_;
  Timers<Bucket> timers_;
  uint64_t last_id_ = 0;
};

}  // namespace weir::core

// The config of one pool or type with every default filled in, in the form that the core uses.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/batch_settings.h"
#include "common/clock.h"
#include "common/pool_settings.h"
#include "common/resources.h"
#include "common/spec.h"
#include "weir/v1/config.pb.h"

namespace weir {

using ConfigPtr = std::shared_ptr<const v1::Config>;

// See TypeConfig for what these mean. A zero cache_for, cooldown or debounce is off.
struct TypeSettings {
  Claims claims;
  Resources resources;
  v1::TypeConfig::OnDuplicate on_duplicate = v1::TypeConfig::JOIN;
  uint32_t max_attempts = 0;
  uint32_t max_overloads = 0;
  uint64_t max_queued = 0;
  Duration timeout{};
  Duration initial_backoff{};
  Duration max_backoff{};
  Duration expires{};
  Duration retention{};
  Duration failed_retention{};
  Duration remember_for{};
  Duration cache_for{};
  Duration cooldown{};
  Duration debounce{};
  Duration max_delay{};
  std::optional<Duration> swap_after;
  Duration load_timeout{};
  BatchSettings batch;
  Duration batch_wait{};
  bool redirectable = false;  // It has a `host_of` pool key.
  bool dedup_by_tenant = true;
  bool reports_failures = false;  // It has an `on_failure`.
};

// See TenantConfig.
struct TenantSettings {
  uint64_t max_queued = UINT64_MAX;
  uint32_t weight = 1;
};

// Reads a rate like "100/1m" or "5/s" as the interval between grants.
absl::StatusOr<std::chrono::nanoseconds> ParseRate(const std::string& rate);

absl::Status CheckWeight(uint32_t weight, const std::string& pool, const PoolSettings& settings);

inline bool DedupsByTenant(const v1::TypeConfig& type) {
  return !type.has_dedup_by_tenant() || type.dedup_by_tenant();
}
inline bool IsKeyed(const v1::PoolConfig& pool) { return pool.per_key() || pool.per_tenant(); }

// These take a config that has been validated.
PoolSettings SettingsOfPool(const v1::PoolConfig& pool);
PoolSettings SettingsOfPool(const v1::PoolConfig& pool, const std::string& key);
// Only the limit, or 0, and the rate.
PoolSettings SettingsOfKey(const v1::PoolConfig& own);
BatchSettings SettingsOfBatches(const v1::TypeConfig& type);
const v1::TypeConfig& ConfigOfType(const v1::Config& config, const std::string& type);
TypeSettings SettingsOfType(const v1::Config& config, const std::string& type);
TenantSettings SettingsOfTenant(const v1::Config& config, const std::string& tenant);
bool HasOwnWorkers(const v1::Config& config, const std::string& tenant, const std::string& type);

}  // namespace weir

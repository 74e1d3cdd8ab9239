#include "common/settings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

Duration Or(bool present, const google::protobuf::Duration& value, Duration otherwise) {
  return present ? FromProto(value) : otherwise;
}

void Overlay(const v1::PoolConfig& pool, PoolSettings& settings) {
  if (pool.has_limit()) settings.limit = pool.limit();
  if (!pool.rate().empty()) {
    settings.rate = pool.rate();
    settings.interval = *ParseRate(pool.rate());
    settings.per_period = std::stoul(pool.rate());
  }
  if (pool.has_burst()) settings.burst = pool.burst();
  if (pool.has_adaptive()) settings.adaptive_min = std::max(1U, pool.adaptive().min());
  if (pool.has_breaker()) {
    const auto& breaker = pool.breaker();
    settings.breaker_failures =
        breaker.has_failures() ? breaker.failures() : settings.breaker_failures.value_or(5);
    settings.open_for = Or(breaker.has_open_for(), breaker.open_for(), settings.open_for);
  }
  settings.linger = Or(pool.has_linger(), pool.linger(), settings.linger);
}

const v1::TenantConfig& ConfigOfTenant(const v1::Config& config, const std::string& tenant) {
  const auto found = config.tenants().find(tenant);
  return found == config.tenants().end() ? v1::TenantConfig::default_instance() : found->second;
}

}  // namespace

absl::StatusOr<std::chrono::nanoseconds> ParseRate(const std::string& rate) {
  const size_t slash = rate.find('/');
  uint32_t count = 0;
  if (slash != std::string::npos && absl::SimpleAtoi(rate.substr(0, slash), &count) && count > 0) {
    const std::string per(absl::StripAsciiWhitespace(rate.substr(slash + 1)));
    const auto period = ParseDuration(absl::ascii_isalpha(per[0]) ? "1" + per : per);
    if (period.ok() && *period > 0s && *period <= kMaxRatePeriod) {
      // Rounded up, so that the rate is never exceeded.
      return (std::chrono::nanoseconds(*period) + (count - 1) * 1ns) / count;
    }
  }
  return Invalid("{} is not a rate; write a count and a period of up to a year, like 100/1m",
                 Quote(rate));
}

PoolSettings SettingsOfPool(const v1::PoolConfig& pool) {
  PoolSettings settings{.limit = kMaxWeight, .open_for = 30s};
  Overlay(pool, settings);
  return settings;
}

PoolSettings SettingsOfPool(const v1::PoolConfig& pool, const std::string& key) {
  PoolSettings settings = SettingsOfPool(pool);
  if (const auto found = pool.overrides().find(key); found != pool.overrides().end()) {
    Overlay(found->second, settings);
  }
  return settings;
}

PoolSettings SettingsOfKey(const v1::PoolConfig& own) {
  PoolSettings settings;
  Overlay(own, settings);
  return settings;
}

absl::Status CheckWeight(uint32_t weight, const std::string& pool, const PoolSettings& settings) {
  if (weight <= settings.Heaviest()) return absl::OkStatus();
  return Invalid("weight {} is over the {} of pool {}, {}", weight, settings.NameOfBound(),
                 Quote(pool), settings.Heaviest());
}

BatchSettings SettingsOfBatches(const v1::TypeConfig& type) {
  const v1::TypeConfig::Batch& batch = type.batch();
  return {.max = std::max(1U, batch.max()),
          .max_weight = {batch.max_weight().begin(), batch.max_weight().end()},
          .across_tenants = batch.across_tenants() && type.max_attempts() != 1};
}

const v1::TypeConfig& ConfigOfType(const v1::Config& config, const std::string& type) {
  const auto found = config.types().find(type);
  return found == config.types().end() ? v1::TypeConfig::default_instance() : found->second;
}

TypeSettings SettingsOfType(const v1::Config& config, const std::string& type) {
  const v1::TypeConfig& own = ConfigOfType(config, type);
  const Duration retention =
      Or(own.has_retention(), own.retention(), FromProto(config.retention()));
  const Duration initial_backoff = Or(own.backoff().has_initial(), own.backoff().initial(), 1s);
  // The cache is the finished job and its key's record, so both must last that long.
  const Duration cache_for = FromProto(own.cache_for());
  return {
      .claims = *ParseClaims(own.pools()),
      .resources = *ParseResources(own.resources()),
      .on_duplicate = own.on_duplicate() == v1::TypeConfig::ON_DUPLICATE_UNSPECIFIED
                          ? v1::TypeConfig::JOIN
                          : own.on_duplicate(),
      .max_attempts = own.has_max_attempts() ? own.max_attempts() : 5,
      .max_overloads = own.has_max_overloads() ? own.max_overloads() : 20,
      .max_queued = own.has_max_queued() ? own.max_queued() : UINT64_MAX,
      .timeout = Or(own.has_timeout(), own.timeout(), 30min),
      .initial_backoff = initial_backoff,
      .max_backoff = Or(own.backoff().has_max(), own.backoff().max(),
                        std::max<Duration>(initial_backoff, 5min)),
      .expires = Or(own.has_expires(), own.expires(), kForever),
      .retention = std::max(retention, cache_for),
      .failed_retention = Or(own.has_failed_retention(), own.failed_retention(),
                             FromProto(config.failed_retention())),
      .remember_for =
          std::max(Or(own.has_remember_for(), own.remember_for(), retention), cache_for),
      .cache_for = cache_for,
      .cooldown = FromProto(own.cooldown()),
      .debounce = FromProto(own.debounce()),
      .max_delay = Or(own.has_max_delay(), own.max_delay(), kForever),
      .swap_after =
          own.has_swap_after() ? std::optional(FromProto(own.swap_after())) : std::nullopt,
      .load_timeout = Or(own.has_load_timeout(), own.load_timeout(), kDefaultLoadTimeout),
      .batch = SettingsOfBatches(own),
      .batch_wait = FromProto(own.batch().wait()),
      .redirectable = std::ranges::any_of(
          own.pool_keys(), [](const auto& rule) { return rule.second.has_host_of(); }),
      .dedup_by_tenant = DedupsByTenant(own),
      .reports_failures = own.has_on_failure(),
  };
}

TenantSettings SettingsOfTenant(const v1::Config& config, const std::string& tenant) {
  TenantSettings settings;
  for (const v1::TenantConfig* layer : {&config.each_tenant(), &ConfigOfTenant(config, tenant)}) {
    if (layer->has_max_queued()) settings.max_queued = layer->max_queued();
    if (layer->has_weight()) settings.weight = layer->weight();
  }
  return settings;
}

bool HasOwnWorkers(const v1::Config& config, const std::string& tenant, const std::string& type) {
  return !tenant.empty() &&
         (std::ranges::count(config.each_tenant().own_workers(), type) > 0 ||
          std::ranges::count(ConfigOfTenant(config, tenant).own_workers(), type) > 0);
}

}  // namespace weir

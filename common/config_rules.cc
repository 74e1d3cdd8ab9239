#include "common/config_rules.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/fetch_jobs.h"
#include "common/limits.h"
#include "common/resources.h"
#include "common/settings.h"
#include "common/status.h"
#include "common/text.h"
#include "common/timetable.h"
#include "common/url.h"

namespace weir {
namespace {

// S3 takes keys of up to 1,024 bytes, and two ids follow the prefix.
constexpr size_t kMaxBlobsUrlBytes = 512;

template <typename Map>
std::vector<std::string> SortedNames(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& entry : map) names.push_back(entry.first);
  std::ranges::sort(names);
  return names;
}

class Rules {
 public:
  explicit Rules(const v1::Config& config) : config_(config) {}

  std::optional<Fault> FirstFault() {
    Require(FromProto(config_.lease()) >= kMinLease, "lease",
            "must be at least " + FormatDuration(kMinLease));
    Require(config_.max_queued() >= 1, "max_queued", "must be at least 1");
    Require(!config_.has_memory() || config_.memory() >= kMinMemoryBytes, "memory",
            fmt::format("must be at least {}MiB, and is {}", kMinMemoryBytes / kMiB,
                        Count(config_.memory(), "byte")));
    Require(!config_.has_max_value() || (config_.max_value() >= kMaxPayloadBytes &&
                                         config_.max_value() <= kLargestMaxValue),
            "max_value",
            fmt::format("must be from 1MiB to {}GiB, and is {}", kLargestMaxValue / kMiB / 1024,
                        Count(config_.max_value(), "byte")));
    if (!config_.blobs().empty()) CheckBlobs(config_.blobs());
    Require(config_.pools().size() <= kMaxPools, "pools", fmt::format("the most is {}", kMaxPools));
    Require(config_.types().size() <= kMaxTypes, "types", fmt::format("the most is {}", kMaxTypes));
    for (const std::string& name : SortedNames(config_.pools())) CheckPool(name);
    for (const std::string& name : SortedNames(config_.types())) {
      if (!fault_) CheckType(name);
    }
    Require(config_.schedules().size() <= kMaxSchedules, "schedules",
            fmt::format("the most is {}", kMaxSchedules));
    for (const std::string& name : SortedNames(config_.schedules())) {
      if (!fault_) CheckSchedule(name);
    }
    CheckTenant(config_.each_tenant(), "each_tenant");
    Require(config_.tenants().size() <= kMaxNamedTenants, "tenants",
            fmt::format("the most is {}; set the rest with each_tenant", kMaxNamedTenants));
    for (const std::string& name : SortedNames(config_.tenants())) {
      Require(!name.empty(), "tenants", "a tenant needs a name");
      Require(CheckText(name, kMaxNameBytes), "tenants." + name);
      CheckTenant(config_.tenants().at(name), "tenants." + name);
    }
    return fault_;
  }

 private:
  void Require(bool holds, const std::string& field, const std::string& cause) {
    if (!holds && !fault_) fault_ = {field, cause};
  }

  void Require(const absl::Status& status, const std::string& field) {
    Require(status.ok(), field, MessageOf(status));
  }

  void RequireCount(bool present, uint64_t value, const std::string& field) {
    Require(!present || (value >= 1 && value <= kMaxWeight), field,
            fmt::format("must be from 1 to {}", kMaxWeight));
  }

  void RequireLength(bool present, const google::protobuf::Duration& value,
                     const std::string& field) {
    Require(!present || FromProto(value) > Duration::zero(), field, "must be more than 0s");
  }

  void RequirePool(const std::string& name, const std::string& field) {
    if (config_.pools().contains(name)) return;
    Require(false, field,
            "no pool named " + Quote(name) + DidYouMean(name, SortedNames(config_.pools())));
  }

  // It is not quoted back, in case somebody has put a password in it.
  void CheckBlobs(const std::string& url) {
    Require(url.starts_with("s3://"), "blobs", "must be like s3://BUCKET/PREFIX");
    Require(CheckText(url, kMaxBlobsUrlBytes), "blobs");
    const std::vector<std::string> parts =
        absl::StrSplit(absl::StripSuffix(absl::StripPrefix(url, "s3://"), "/"), '/');
    const auto in_name = [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_';
    };
    Require(std::ranges::all_of(parts.front(), in_name), "blobs",
            "a bucket's name has only letters, digits and \"-._\"; for another server, set "
            "AWS_ENDPOINT_URL");
    for (const std::string& part : parts) {
      Require(!part.empty() && part != "." && part != ".." &&
                  std::ranges::none_of(part, absl::ascii_iscntrl),
              "blobs", R"(no part of it may be empty, "." or "..", or have a control character)");
    }
  }

  void CheckPool(const std::string& name) {
    const v1::PoolConfig& pool = config_.pools().at(name);
    const std::string at = "pools." + name;
    Require(CheckName(name), at);
    Require(pool.has_limit() || !pool.rate().empty(), at, "needs a limit or a rate");
    Require(IsKeyed(pool) || pool.overrides().empty(), at + ".overrides",
            "needs per_key: true or per_tenant: true");
    CheckGates(pool, pool, "", at);
    for (const std::string& key : SortedNames(pool.overrides())) {
      const v1::PoolConfig& own = pool.overrides().at(key);
      const std::string own_at = fmt::format("{}.overrides.{}", at, key);
      Require(!IsKeyed(own) && own.overrides().empty(), own_at,
              "per_key, per_tenant and overrides belong to the pool, not to one key");
      CheckGates(pool, own, key, own_at);
    }
  }

  // `own` is the pool itself, or its override for `key`.
  void CheckGates(const v1::PoolConfig& pool, const v1::PoolConfig& own, const std::string& key,
                  const std::string& at) {
    RequireCount(own.has_limit(), own.limit(), at + ".limit");
    RequireCount(own.has_burst(), own.burst(), at + ".burst");
    RequireCount(own.adaptive().has_min(), own.adaptive().min(), at + ".adaptive.min");
    RequireCount(own.breaker().has_failures(), own.breaker().failures(), at + ".breaker.failures");
    RequireLength(own.breaker().has_open_for(), own.breaker().open_for(), at + ".breaker.open_for");
    if (!own.rate().empty()) Require(ParseRate(own.rate()).status(), at + ".rate");
    if (fault_) return;
    const PoolSettings settings = SettingsOfPool(pool, key);
    Require(!own.has_burst() || settings.interval.count() > 0, at + ".burst", "needs a rate");
    Require(own.adaptive().min() <= settings.limit, at + ".adaptive.min",
            fmt::format("must be at most the limit, {}", settings.limit));
  }

  void CheckType(const std::string& name) {
    const v1::TypeConfig& type = config_.types().at(name);
    const std::string at = "types." + name;
    Require(CheckName(name), at);
    RequireLength(type.has_timeout(), type.timeout(), at + ".timeout");
    RequireLength(type.has_expires(), type.expires(), at + ".expires");
    RequireCount(type.has_max_attempts(), type.max_attempts(), at + ".max_attempts");
    RequireCount(type.has_max_overloads(), type.max_overloads(), at + ".max_overloads");
    RequireCount(type.has_max_queued(), type.max_queued(), at + ".max_queued");
    RequireLength(type.has_load_timeout(), type.load_timeout(), at + ".load_timeout");
    Require(FromProto(type.swap_after()) >= Duration::zero(), at + ".swap_after",
            "must be at least 0s");
    if (type.has_batch()) CheckBatch(type.batch(), at + ".batch");
    Require(ParseResources(type.resources()).status(), at + ".resources");
    Require(ParseClaims(type.pools()).status(), at + ".pools");
    if (type.has_on_failure()) CheckOnFailure(type.on_failure(), at + ".on_failure");
    if (fault_) return;

    const TypeSettings settings = SettingsOfType(config_, name);
    Require(!type.has_max_delay() || type.has_debounce(), at + ".max_delay", "needs a debounce");
    Require(!type.backoff().has_initial() || settings.initial_backoff <= settings.max_backoff,
            at + ".backoff.max", "must be at least backoff.initial");
    if (settings.on_duplicate == v1::TypeConfig::ALLOW) {
      const std::string cause = "needs keys, which on_duplicate: allow turns off";
      Require(settings.cache_for == Duration::zero(), at + ".cache_for", cause);
      Require(settings.debounce == Duration::zero(), at + ".debounce", cause);
    }
    for (const store::Claim& claim : settings.claims) CheckClaim(claim, at + ".pools");
    for (const std::string& pool : SortedNames(type.pool_keys())) {
      CheckPoolKey(settings, pool, type.pool_keys().at(pool),
                   fmt::format("{}.pool_keys.{}", at, pool));
    }
  }

  void CheckBatch(const v1::TypeConfig::Batch& batch, const std::string& at) {
    Require(batch.max() >= 1 && batch.max() <= kMaxBatch, at + ".max",
            fmt::format("must be from 1 to {}", kMaxBatch));
    Require(batch.max_weight().size() <= kMaxClaims, at + ".max_weight",
            fmt::format("the most is {} pools", kMaxClaims));
    if (fault_) return;
    for (const std::string& pool : SortedNames(batch.max_weight())) {
      const std::string own_at = fmt::format("{}.max_weight.{}", at, pool);
      RequirePool(pool, own_at);
      RequireCount(true, batch.max_weight().at(pool), own_at);
    }
  }

  void CheckOnFailure(const v1::TypeConfig::OnFailure& rule, const std::string& at) {
    Require(CheckName(rule.type()), at + ".type");
    const bool posts = rule.type() == kFetchType;
    Require(posts == !rule.url().empty(), at,
            posts
                ? "fetch needs a URL to post to, like {type: fetch, url: https://example.com/hook}"
                : "only the type fetch takes a url");
    // The URL may be a secret, so it is not quoted back.
    Require(!posts || (rule.url().size() <= kMaxKeyBytes && OriginOf(rule.url()).ok()), at + ".url",
            fmt::format("must be an http or https URL of up to {} bytes", kMaxKeyBytes));
  }

  void CheckTenant(const v1::TenantConfig& tenant, const std::string& at) {
    RequireCount(tenant.has_max_queued(), tenant.max_queued(), at + ".max_queued");
    Require(!tenant.has_weight() || (tenant.weight() >= 1 && tenant.weight() <= kMaxTenantWeight),
            at + ".weight", fmt::format("must be from 1 to {}", kMaxTenantWeight));
    for (const std::string& type : tenant.own_workers()) {
      Require(config_.types().contains(type), at + ".own_workers",
              "no type named " + Quote(type) + DidYouMean(type, SortedNames(config_.types())));
    }
  }

  void CheckSchedule(const std::string& name) {
    const std::string at = "schedules." + name;
    Require(CheckName(name), at);
    const v1::ScheduleConfig& schedule = config_.schedules().at(name);
    const absl::Status status = Timetable::Of(schedule).status();
    if (status.ok()) {
      const Claims claims = ParseClaims(schedule.job().pools()).value();
      for (const store::Claim& claim : claims) CheckClaim(claim, at + ".job.pools");
      return;
    }
    const std::string error = MessageOf(status);
    const size_t colon = error.find(": ");
    Require(false, at + "." + error.substr(0, colon), error.substr(colon + 2));
  }

  void CheckClaim(const store::Claim& claim, const std::string& at) {
    const std::string name = Quote(claim.pool());
    const auto found = config_.pools().find(claim.pool());
    if (found == config_.pools().end()) return RequirePool(claim.pool(), at);
    Require(claim.key().empty() || !found->second.per_tenant(), at,
            fmt::format("pool {} has per_tenant: true, so its key is each job's tenant", name));
    Require(claim.key().empty() || found->second.per_key(), at,
            fmt::format("pool {} takes no key unless it has per_key: true", name));
    const absl::Status fits =
        CheckWeight(claim.weight(), claim.pool(), SettingsOfPool(found->second, claim.key()));
    Require(fits.ok(), at, MessageOf(fits));
  }

  void CheckPoolKey(const TypeSettings& settings, const std::string& pool,
                    const v1::TypeConfig::PoolKey& rule, const std::string& at) {
    const auto keyless = [&](const store::Claim& c) { return c.pool() == pool && c.key().empty(); };
    Require(std::ranges::any_of(settings.claims, keyless), at,
            fmt::format("the type's pools must list {}, without a key", Quote(pool)));
    Require(!rule.field().empty() || !rule.host_of().empty(), at, "needs a field or a host_of");
    if (fault_) return;
    Require(IsKeyed(config_.pools().at(pool)), at,
            fmt::format("pool {} takes no key unless it has per_key: true", Quote(pool)));
  }

  const v1::Config& config_;
  std::optional<Fault> fault_;
};

}  // namespace

std::optional<Fault> FindFault(const v1::Config& config) { return Rules(config).FirstFault(); }

}  // namespace weir

#include "coordinator/core/state/configure.h"

#include <algorithm>
#include <map>

#include "common/config_rules.h"
#include "common/declared.h"
#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/state/confinement.h"
#include "coordinator/core/state/offer.h"

namespace weir::core {
namespace {

std::map<std::string, PoolSpec> PoolSpecsOf(const Context& c) {
  std::map<std::string, v1::PoolConfig> wanted;
  for (const auto& entry : c.config->pools()) wanted[entry.first] = entry.second;
  for (const auto& entry : c.overrides.limits()) wanted[entry.first].set_limit(entry.second);
  for (const auto& entry : c.overrides.rates()) wanted[entry.first].set_rate(entry.second);

  std::map<std::string, PoolSpec> specs;
  for (const auto& [name, pool] : wanted) {
    PoolSpec& spec = specs[name];
    spec.settings = SettingsOfPool(pool);
    for (const auto& own : pool.overrides()) {
      spec.overrides[own.first] = SettingsOfPool(pool, own.first);
    }
    spec.limit = pool.limit();
    spec.per_key = IsKeyed(pool);
    spec.per_tenant = pool.per_tenant();
    spec.overridden = c.overrides.limits().contains(name) || c.overrides.rates().contains(name);
  }
  for (const std::string& name : c.overrides.paused_pools()) {
    if (const auto spec = specs.find(name); spec != specs.end()) spec->second.paused = true;
  }
  return specs;
}

// By tenant, where "" is each.
std::set<std::pair<std::string, std::string>> OwnWorkersIn(const v1::Config& config) {
  std::set<std::pair<std::string, std::string>> types;
  for (const std::string& type : config.each_tenant().own_workers()) types.emplace("", type);
  for (const auto& tenant : config.tenants()) {
    for (const std::string& type : tenant.second.own_workers()) types.emplace(tenant.first, type);
  }
  return types;
}

bool ChangesLanes(const Context& c, const v1::Config& next) {
  const auto changes_keying = [&](const auto& entry) {
    const auto found = next.pools().find(entry.first);
    const v1::PoolConfig& pool =
        found == next.pools().end() ? v1::PoolConfig::default_instance() : found->second;
    const PoolSpec& spec = entry.second->spec();
    return spec.per_key != IsKeyed(pool) || spec.per_tenant != pool.per_tenant();
  };
  const auto grouping = [](const v1::TypeConfig& type) {
    const BatchSettings batch = SettingsOfBatches(type);
    return std::pair(batch.max > 1, batch.across_tenants);
  };
  const auto changes_claims = [&](const auto& entry) {
    const v1::TypeConfig& was = ConfigOfType(*c.config, entry.first);
    const v1::TypeConfig& is = ConfigOfType(next, entry.first);
    return KeyRules(was) != KeyRules(is) || !std::ranges::equal(was.pools(), is.pools()) ||
           !std::ranges::equal(was.resources(), is.resources()) || grouping(was) != grouping(is);
  };
  return std::ranges::any_of(c.pools.all(), changes_keying) ||
         std::ranges::any_of(c.types.all(), changes_claims) ||
         OwnWorkersIn(*c.config) != OwnWorkersIn(next);
}

}  // namespace

void RenewLanes(Context& c) {
  c.candidates.VoidAll();
  c.lanes.MarkAllOutdated();
  // Holders' requests are few enough to move at once.
  for (const auto& [id, holder] : c.workers.requests()) {
    WithdrawTicket(c, *holder);
    const std::string& bytes = holder->connection().request->needs->bytes();
    c.workers.SetRequestNeeds(*holder, c.lanes.Use(bytes, AttemptKind::kFirst).value());
    UpdateOffer(c, *holder);
  }
}

absl::Status CheckRemovable(const Context& c, const Pool& pool) {
  if (!c.lanes.IsNamed(pool.name()) && pool.used() == 0) return absl::OkStatus();
  return Error(Code::kFailedPrecondition,
               "pool {} cannot be removed while jobs claim it; let them finish, or cancel them",
               Quote(pool.name()));
}

absl::StatusOr<ConfigPtr> ConfigInForce(const Context& c, const ConfigPtr& file,
                                        const v1::Config& declared) {
  const bool has_declared = declared.ByteSizeLong() > 0;
  auto config = std::make_shared<v1::Config>(WithDeclared(*file, declared));
  if (const std::optional<Fault> fault = has_declared ? FindFault(*config) : std::nullopt) {
    return Invalid("{}: {} (in the config together with what apps declare)", fault->field,
                   fault->cause);
  }
  for (const std::string& name : c.overrides.file_types()) {
    v1::TypeConfig& type = (*config->mutable_types())[name];
    if (type.on_duplicate() == v1::TypeConfig::ON_DUPLICATE_UNSPECIFIED) {
      type.set_on_duplicate(v1::TypeConfig::REPLACE);
    }
    if (!type.has_remember_for()) *type.mutable_remember_for() = ToProto(kForever);
  }
  return config;
}

absl::Status ChangeConfig(Context& c, ConfigPtr file, const v1::Config* declared) {
  WEIR_ASSIGN_OR_RETURN(
      ConfigPtr next,
      ConfigInForce(c, file, declared != nullptr ? *declared : c.overrides.declared()));
  c.candidates.VoidAll();  // Their lanes may be all that still names a pool.
  for (const auto& [name, pool] : c.pools.all()) {
    if (pool->spec().overridden || next->pools().contains(name)) continue;
    WEIR_RETURN_IF_ERROR(CheckRemovable(c, *pool));
  }
  const bool changes_lanes = ChangesLanes(c, *next);
  if (declared != nullptr) c.overrides.SetDeclared(*declared);
  c.config_file = std::move(file);
  c.config = std::move(next);
  Configure(c);
  if (changes_lanes) RenewLanes(c);
  return absl::OkStatus();
}

absl::Status TakeFiles(Context& c, const std::string& type) {
  const v1::TypeConfig::OnDuplicate rule = ConfigOfType(*c.config, type).on_duplicate();
  if (rule != v1::TypeConfig::REPLACE && rule != v1::TypeConfig::ON_DUPLICATE_UNSPECIFIED) {
    return Error(Code::kFailedPrecondition,
                 "file: type {} would miss edits unless it has on_duplicate: replace", Quote(type));
  }
  const Overrides::Names& known = c.overrides.file_types();
  if (std::ranges::count(known, type) > 0) return absl::OkStatus();
  if (std::cmp_greater_equal(known.size(), kMaxFileTypes)) {
    return Invalid("file: {} types take files, the limit; use one of those", kMaxFileTypes);
  }
  c.overrides.AddFileType(type);
  return ChangeConfig(c, c.config_file);
}

void Configure(Context& c) {
  c.candidates.VoidAll();
  const Overrides::Names& paused_types = c.overrides.paused_types();
  c.types.Configure(c.config, paused_types);
  c.tenants.Configure(c.config);
  c.audit_log.SetRetention(FromProto(c.config->audit_retention()));
  c.slots.SetPaused({paused_types.begin(), paused_types.end()});
  c.pools.Configure(PoolSpecsOf(c));
  c.retention.Configure(c.config);
  c.key_records.Configure(c.config);
  c.schedules.Configure(c.config);
  // A pause goes with its pool, or a later pool of that name would start out paused.
  for (const std::string& name : Overrides::Names(c.overrides.paused_pools())) {
    if (!c.pools.all().contains(name)) c.overrides.SetPoolPaused(name, false);
  }
  c.check_waits_at = c.now();
}

}  // namespace weir::core

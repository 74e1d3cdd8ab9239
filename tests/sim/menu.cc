#include "tests/sim/menu.h"

#include <vector>

#include "common/limits.h"

namespace weir::sim {

constexpr std::array kRates = {"2/1s", "5/1s", "10/1s"};

core::Caller CallerFor(const std::string& tenant) {
  const auto key = std::make_shared<v1::ApiKey>();
  key->set_name(tenant);
  key->mutable_confinement()->add_tenants(tenant);
  return {key};
}

v1::Blob BlobNamed(const std::string& id) {
  v1::Blob blob;
  blob.set_id(id);
  blob.set_size(1);
  blob.set_sha256(fmt::format("{:32}", id));
  return blob;
}

Menu::Menu(World& world, bool pipelines)
    : world_(world),
      pipelines_(pipelines),
      odds_(world.Pick(std::array{2, 4, 12})),
      keys_(world.Pick(std::array{2, 6, 40})),
      breakers_(world.OneIn(2)),
      retention_(world.Between(3s, 40s)) {
  for (Duration& linger : lingers_) linger = Sometimes() ? world.Between(100ms, 2s) : 0s;
}

std::shared_ptr<const v1::Config> Menu::NewConfig() {
  const auto config = std::make_shared<v1::Config>();
  *config->mutable_lease() = ToProto(world_.Between(cluster_ ? kLeastClusterLease : 2s, 12s));
  *config->mutable_restart_grace() = ToProto(world_.Between(5s, 20s));
  *config->mutable_retention() = ToProto(retention_);
  *config->mutable_failed_retention() = ToProto(2 * retention_);
  *config->mutable_audit_retention() = ToProto(retention_);
  config->set_min_free_bytes(1'000);
  config->set_max_queued(Sometimes() ? 5 + world_.Below(15) : 1'000);
  for (size_t i = 0; i < kPools.size(); ++i) FillPool(i, (*config->mutable_pools())[kPools[i]]);
  for (const char* name : kTypes) {
    FillType(name, config->pools().at("host").per_key(), (*config->mutable_types())[name]);
  }
  if (teams_) AddTeams(*config);
  if (quick_) MakeQuick(*config);
  return config;
}

// Every job that is accepted must come to run, and its claims must follow from its spec.
void Menu::MakeQuick(v1::Config& config) {
  config.set_max_queued(10'000);
  for (const char* name : kPools) {
    if (!world_.OneIn(4)) config.mutable_pools()->at(name).clear_rate();
    if (config.pools().at(name).rate().empty()) config.mutable_pools()->at(name).clear_burst();
  }
  for (auto& type : *config.mutable_types()) {
    type.second.clear_pool_keys();
    type.second.clear_expires();
    type.second.clear_max_queued();
  }
}

// Its payload is a number that rises.
v1::JobSpec Menu::NewQuickJob() {
  v1::JobSpec job;
  job.set_type(Sometimes() ? world_.Pick(kTypes) : kTypes[keys_ % kTypes.size()]);
  job.set_json(std::to_string(++payloads_));
  job.set_key(job.type() == "allow" ? "only" + job.json()
                                    : std::to_string(world_.Below(10 * keys_)));
  if (Sometimes()) job.set_priority(1);
  if (Sometimes() && world_.OneIn(2)) job.add_pools(world_.Pick(std::array{"own", "keyed:a"}));
  if (world_.OneIn(20)) job.set_max_attempts(1 + world_.Below(3));
  if (resources_ && world_.OneIn(10)) AddResources(job);
  if (sequences_ && world_.OneIn(3)) {
    job.set_key("only" + job.json());
    job.set_sequence(fmt::format("s{}", world_.Below(2 * keys_)));
    job.set_skip_failed(true);
  }
  return job;
}

// Jobs with one key mostly agree on their sequence, as they are otherwise refused.
void Menu::AddSequence(v1::JobSpec& job) {
  if (world_.OneIn(2)) job.clear_key();
  const uint32_t which =
      job.key().empty() || world_.OneIn(8) ? world_.Below(4) : job.key().back() % 4;
  if (which == 3) return;
  job.set_sequence(fmt::format("s{}", which % keys_));
  job.set_skip_failed(Sometimes());
}

void Menu::AddTeams(v1::Config& config) {
  config.mutable_each_tenant()->set_max_queued(most_of_tenant_);
  (*config.mutable_tenants())[kTenants[0]].set_weight(1 + world_.Below(3));
  v1::TypeConfig& report = (*config.mutable_types())[kReportType];
  report.set_max_attempts(1);
  for (auto& type : *config.mutable_types()) {
    if (!by_tenant_) type.second.set_dedup_by_tenant(false);
    type.second.mutable_on_failure()->set_type(kReportType);
  }
}

core::Caller Menu::NewCaller() {
  return teams_ && !world_.OneIn(4) ? CallerFor(world_.Pick(kTenants)) : core::Caller();
}

void Menu::FillPool(size_t index, v1::PoolConfig& pool) {
  const std::string name = kPools[index];
  pool.set_limit(2 + world_.Below(3));
  pool.set_per_key(name == "keyed" || (name == "host" && world_.OneIn(2)));
  pool.set_per_tenant(name == "own" && per_tenant_);
  *pool.mutable_linger() = ToProto(lingers_[index]);
  if (pool.per_key() && Sometimes())
    (*pool.mutable_overrides())["a"].set_limit(2 + world_.Below(4));
  if (Sometimes()) {
    pool.set_rate(world_.Pick(kRates));
    pool.set_burst(1 + world_.Below(2));
  }
  if (Sometimes()) pool.mutable_adaptive()->set_min(1 + world_.Below(2));
  if (breakers_ && Sometimes()) {
    pool.mutable_breaker()->set_failures(1 + world_.Below(2));
    *pool.mutable_breaker()->mutable_open_for() = ToProto(world_.Between(200ms, kLongestHold));
  }
}

void Menu::FillType(const std::string& name, bool hosts, v1::TypeConfig& type) {
  const auto some = [&](Duration least, Duration most) {
    return ToProto(world_.Between(least, most));
  };
  static const std::vector<std::vector<std::string>> kClaims = {
      {}, {"shared"}, {"shared"}, {"shared=2"}, {"host"}, {"shared", "host"}, {"host=2", "shared"}};
  for (const std::string& claim : kClaims[few_claims_ ? 0 : world_.Below(kClaims.size())]) {
    type.add_pools(claim);
    if (claim.starts_with("host") && hosts && !world_.OneIn(4)) {
      auto& rule = (*type.mutable_pool_keys())["host"];
      world_.OneIn(2) ? rule.set_field("host") : rule.set_host_of("url");
    }
  }
  *type.mutable_timeout() = Sometimes() ? some(500ms, 3s) : ToProto(Duration(30min));
  *type.mutable_backoff()->mutable_initial() = some(10ms, 1s);
  *type.mutable_backoff()->mutable_max() = some(1s, 2s);
  type.set_max_attempts(1 + world_.Below(5));
  // A breaker's probes spend no budget, and nothing outside the core says which grants are probes.
  type.set_max_overloads(breakers_ ? 1'000 : 1 + world_.Below(3));
  if (Sometimes()) *type.mutable_expires() = some(2s, 20s);
  if (Sometimes()) type.set_max_queued(2 + world_.Below(10));
  // A cooldown would skip ticks, which the checker could not tell from losing them.
  if (Sometimes() && !(pipelines_ && name == "allow")) *type.mutable_cooldown() = some(200ms, 2s);
  if (Sometimes()) *type.mutable_remember_for() = ToProto(3 * retention_);
  if (batches_ && !world_.OneIn(pipelines_ ? 2 : 4)) FillBatch(*type.mutable_batch());
  if (resources_) FillResources(type);
  if (name == "allow") return type.set_on_duplicate(v1::TypeConfig::ALLOW);
  type.set_on_duplicate(name == "join" ? v1::TypeConfig::JOIN : v1::TypeConfig::REPLACE);
  if (deploys_ || Sometimes()) *type.mutable_cache_for() = some(1s, 10s);
  if (Sometimes()) {
    *type.mutable_debounce() = some(100ms, 1s);
    *type.mutable_max_delay() = some(1s, 3s);
  }
}

void Menu::FillBatch(v1::TypeConfig::Batch& batch) {
  batch.set_max(2 + world_.Below(4));
  if (world_.OneIn(2)) *batch.mutable_wait() = ToProto(world_.Between(1ms, 1s));
  for (const char* pool : {"shared", "own"}) {
    if (world_.OneIn(2)) (*batch.mutable_max_weight())[pool] = 1 + world_.Below(5);
  }
  batch.set_across_tenants(world_.OneIn(2));
}

void Menu::FillResources(v1::TypeConfig& type) {
  if (!quick_ && world_.OneIn(4)) type.add_resources(world_.Pick(std::array{"a=8", "small=1"}));
  if (!world_.OneIn(4)) *type.mutable_swap_after() = ToProto(world_.Between(200ms, 4s));
  // It is long enough for all that a job may list.
  if (!world_.OneIn(4)) *type.mutable_load_timeout() = ToProto(world_.Between(5s, 8s));
}

void Menu::AddResources(v1::JobSpec& job) {
  const uint32_t kind = world_.Below(20);
  if (kind == 0) return job.add_resources("huge=30");
  if (kind < 4)
    return job.add_resources(fmt::format("{}={}", kDisputed, world_.Pick(kDisputedSizes)));
  job.add_resources(kind < 14 ? "a=8" : "b=8");
  if (kind < 9) job.add_resources(fmt::format("adapter:{}=1", world_.Below(4)));
}

uint32_t Menu::NewCapacity() {
  if (world_.healed) return world_.OneIn(2) ? 0 : kAmpleCapacity;
  return world_.Pick(std::array<uint32_t, 7>{0, 0, 5, 10, 10, 14, 18});
}

v1::SetPoolRequest Menu::NewPoolSetting() {
  v1::SetPoolRequest request;
  request.set_name(world_.Pick(kPools));
  if (request.name() == "keyed" && !world_.OneIn(4)) request.set_key(world_.OneIn(2) ? "a" : "b");
  if (request.name() == "own" && per_tenant_ && world_.OneIn(2)) request.set_key(kTenants[1]);
  if (!request.key().empty() && world_.OneIn(2)) request.set_rate(world_.Pick(kRates));
  if (request.rate().empty() || world_.OneIn(2)) request.set_limit(1 + world_.Below(5));
  return request;
}

v1::JobSpec Menu::NewJob() {
  if (quick_) return NewQuickJob();
  v1::JobSpec job;
  job.set_type(world_.Pick(kTypes));
  const char host = world_.OneIn(2) ? 'a' : 'b';
  const std::string space(world_.OneIn(12) ? kMaxInlinePayloadBytes : world_.Below(2), ' ');
  job.set_json(fmt::format(R"({{"host":"{0}","url":"http://{0}","n":{1}{2}}})", host, space,
                           world_.Below(3)));
  if (!world_.OneIn(8)) job.set_key(std::to_string(world_.Below(keys_)));
  if (Sometimes()) job.set_version(std::to_string(world_.Below(2)));
  if (Sometimes()) job.set_cooldown_key("user");
  if (Sometimes()) job.set_tenant("other");
  job.set_priority(static_cast<int32_t>(world_.Below(3)));
  if (resources_ && !world_.OneIn(5)) AddResources(job);
  if (Sometimes()) job.add_pools(world_.OneIn(2) ? "own" : "own=2");
  for (const char* claim : {"keyed:a", "keyed:b=2", "shared=2"}) {
    if (!few_claims_ && Sometimes() && world_.OneIn(2)) job.add_pools(claim);
  }
  if (world_.OneIn(10)) *job.mutable_delay() = ToProto(world_.Between(1ms, 3s));
  if (world_.OneIn(10)) *job.mutable_expires() = ToProto(world_.Between(4s, 8s));
  if (world_.OneIn(10)) *job.mutable_timeout() = ToProto(world_.Between(100ms, 2s));
  if (world_.OneIn(10)) job.set_max_attempts(1 + world_.Below(3));
  if (pipelines_ && world_.OneIn(10)) *job.mutable_deadline() = ToProto(world_.Between(4s, 15s));
  if (deploys_ && world_.OneIn(2)) job.set_revision(world_.Pick(kRevisions));
  if (deploys_ && world_.OneIn(4)) job.set_fresh(true);
  if (sequences_) AddSequence(job);
  return job;
}

v1::JobSpec Menu::NewChild(uint64_t token, int position) {
  v1::JobSpec job = NewJob();
  job.mutable_json()->pop_back();
  *job.mutable_json() += fmt::format(R"(,"tag":"{}.{}"}})", token, position);
  if (deploys_ && world_.OneIn(3)) {  // It is often unchanged, unless its parent is fresh.
    job.set_type("join");
    job.set_key("common");
    job.set_version("1");
  } else if (deploys_ && world_.OneIn(2)) {  // It often fails before its siblings have ended.
    job.set_type("allow");
    job.set_max_attempts(1);
  }
  if (sequences_ && world_.OneIn(2)) job.clear_sequence();  // Or most would wait for themselves.
  if (job.sequence().empty()) job.clear_skip_failed();
  if (position > 0 && world_.OneIn(6)) job.add_after_positions(world_.Below(position));
  return job;
}

v1::ScheduleConfig Menu::NewSchedule(const std::string& name) {
  v1::ScheduleConfig schedule;
  *schedule.mutable_every() = ToProto(Duration(kTickEvery));
  if (Sometimes()) *schedule.mutable_jitter() = ToProto(Duration(1s));
  schedule.set_missed(name == "all"    ? v1::ScheduleConfig::ALL
                      : name == "once" ? v1::ScheduleConfig::ONCE
                                       : v1::ScheduleConfig::SKIP);
  schedule.mutable_job()->set_type("allow");
  schedule.mutable_job()->set_json(R"({"host":"a","url":"http://a"})");
  return schedule;
}

v1::PermitSpec Menu::NewPermit() {
  v1::PermitSpec permit;
  permit.add_pools(world_.Pick(std::array{"shared", "shared=2", "own", "own=2"}));
  if (Sometimes()) permit.add_pools("keyed:a");
  permit.set_priority(static_cast<int32_t>(world_.Below(3)));
  return permit;
}

}  // namespace weir::sim

#include "coordinator/core/report/confined_stats.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/limits.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/report/counts.h"
#include "coordinator/core/report/holdings.h"
#include "coordinator/core/report/resources.h"
#include "coordinator/core/report/stats.h"

namespace weir::core {
namespace {

// Returns whether any are left.
bool KeepAllowed(const Names& list, Names& names) {
  names.erase(std::remove_if(names.begin(), names.end(),
                             [&](const std::string& name) { return !Allows(list, name); }),
              names.end());
  return !names.empty();
}

bool AreAllAllowed(const v1::Confinement& key, const v1::Suggestion& suggestion) {
  return std::cmp_less(suggestion.types_size(), kMaxShown) &&  // Or else the list may be cut short.
         std::ranges::all_of(suggestion.types(),
                             [&](const std::string& type) { return Allows(key.types(), type); });
}

// For a key that sees every tenant's jobs of its types.
void AddForTeam(const v1::Confinement& key, const v1::StatsResponse& whole,
                v1::StatsResponse& own) {
  for (const v1::PoolStats& pool : whole.pools()) {
    if (Allows(key.pools(), pool.name())) *own.add_pools() = pool;
  }
  for (const v1::TypeStats& type : whole.types()) {
    if (Allows(key.types(), type.name())) *own.add_types() = type;
  }
  for (v1::WorkerStats worker : whole.workers()) {
    KeepAllowed(key.types(), *worker.mutable_benched_types());
    for (const std::string& type : worker.types()) {
      if (Allows(key.types(), type)) continue;
      worker.mutable_revisions()->erase(type);
      HideResources(worker);
    }
    if (KeepAllowed(key.types(), *worker.mutable_types())) *own.add_workers() = std::move(worker);
  }
  for (v1::Suggestion suggestion : whole.suggestions()) {
    // That one names a job, which may be another team's.
    if (suggestion.cause() == v1::Suggestion::STUCK_GRANT) continue;
    // These tell of resources, which may be for any of their types.
    const bool of_resources = suggestion.cause() == v1::Suggestion::LOAD_FAILING ||
                              suggestion.cause() == v1::Suggestion::SWAPPING;
    if (of_resources && !AreAllAllowed(key, suggestion)) continue;
    if (KeepAllowed(key.types(), *suggestion.mutable_types()))
      *own.add_suggestions() = std::move(suggestion);
  }
}

void AddPoolsForTenants(const Context& c, const v1::Confinement& key,
                        const std::vector<Backlog>& backlogs, const v1::StatsResponse& whole,
                        v1::StatsResponse& own) {
  std::map<std::string_view, uint64_t> used;
  std::map<std::string_view, uint64_t> queued;
  VisitHoldings(c, [&](const Grant& grant, const Permit& permit) {
    if (Owns(c, key, grant)) used[permit.bucket->pool().name()] += permit.weight;
    return true;
  });
  for (const Backlog& backlog : backlogs) {
    const Lane& lane = *backlog.lane;
    if (!Allows(key, backlog.type == nullptr ? "" : backlog.type->name(), lane.tenant())) continue;
    for (const Claim& claim : lane.claims())
      queued[claim.bucket->pool().name()] += lane.tickets().size();
  }
  for (const v1::PoolStats& all : whole.pools()) {
    if (!Allows(key.pools(), all.name())) continue;
    v1::PoolStats& pool = *own.add_pools();
    pool.set_name(all.name());
    pool.set_limit(all.limit());
    pool.set_rate(all.rate());
    if (all.per_tenant() && key.tenants_size() == 1) {
      const Pool& shared = *c.pools.all().at(all.name());
      const PoolSettings& settings = shared.SettingsOf(key.tenants(0));
      if (settings.limit != shared.spec().settings.limit) pool.set_limit(settings.limit);
      pool.set_rate(settings.rate);
    }
    pool.set_per_key(all.per_key());
    pool.set_per_tenant(all.per_tenant());
    pool.set_paused(all.paused());
    pool.set_used(used[all.name()]);
    pool.set_queued(queued[all.name()]);
  }
}

void Add(const Account& account, v1::TypeStats& type) {
  type.set_scheduled(type.scheduled() + account.Count(Stage::kScheduled));
  type.set_queued(type.queued() + account.Queued());
  type.set_waiting(type.waiting() + account.Waiting());
  type.set_waiting_in_sequence(type.waiting_in_sequence() + account.Count(Stage::kInLine));
  type.set_waiting_for_signal(type.waiting_for_signal() + account.waiting_for_signal);
  type.set_running(type.running() + account.Count(Stage::kRunning));
  AddCounts(account.submissions, *v1::Answer::Outcome_descriptor(), *type.mutable_submissions());
  AddCounts(account.finished, *v1::Job::State_descriptor(), *type.mutable_finished());
}

// By type, and without other tenants' own.
std::map<std::string_view, uint32_t> CountWorkers(const Context& c, const v1::Confinement& key) {
  std::map<std::string_view, uint32_t> counts;
  for (const auto& [instance, worker] : c.workers.all()) {
    const Connection& connection = worker->connection();
    const auto serves = [&](const std::string& tenant) {
      return Allows(connection.caller.confinement().tenants(), tenant);
    };
    if (connection.draining || std::ranges::none_of(key.tenants(), serves)) continue;
    for (const Handle<Type>& type : connection.types) ++counts[type->name()];
  }
  return counts;
}

void AddTypesForTenants(const Context& c, const v1::Confinement& key,
                        const v1::StatsResponse& whole, v1::StatsResponse& own) {
  std::map<std::string_view, uint32_t> workers = CountWorkers(c, key);
  for (const v1::TypeStats& all : whole.types()) {
    if (!Allows(key.types(), all.name())) continue;
    v1::TypeStats type;
    bool shown = !key.types().empty();
    for (const std::string& name : key.tenants()) {
      const Tenant* tenant = c.tenants.Find(name);
      if (tenant == nullptr || !tenant->accounts().contains(all.name())) continue;
      Add(tenant->accounts().at(all.name()), type);
      shown = true;
    }
    if (!shown) continue;
    type.set_name(all.name());
    type.set_paused(all.paused());
    type.set_workers(workers[all.name()]);
    *own.add_types() = std::move(type);
  }
}

}  // namespace

v1::StatsResponse ConfinedStats(const Context& c, const v1::Confinement& key,
                                const std::vector<Backlog>& backlogs,
                                const v1::StatsResponse& whole) {
  v1::StatsResponse own;
  if (HasTenants(key)) {
    AddPoolsForTenants(c, key, backlogs, whole, own);
    AddTypesForTenants(c, key, whole, own);
    for (const std::string& tenant : key.tenants()) *own.add_tenants() = StatsOf(c, tenant);
  } else {
    AddForTeam(key, whole, own);
  }
  for (const v1::StuckGrant& stuck : whole.stuck_grants()) {
    if (Owns(c, key, *c.grants.Find(stuck.token()))) *own.add_stuck_grants() = stuck;
  }
  v1::ScheduleStats& schedules = *own.mutable_schedules();
  for (const auto& [name, schedule] : c.schedules.all()) {
    if (!Allows(key, schedule->config().job())) continue;
    schedules.set_count(schedules.count() + 1);
    schedules.set_failing(schedules.failing() + (schedule->error().empty() ? 0 : 1));
  }
  return own;
}

}  // namespace weir::core

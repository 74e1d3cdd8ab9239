#include "coordinator/core/report/stats.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "common/limits.h"
#include "coordinator/core/report/backlog.h"
#include "coordinator/core/report/counts.h"
#include "coordinator/core/report/fleets.h"
#include "coordinator/core/report/resources.h"

namespace weir::core {
namespace {

// What the backlogs of one pool or type come to.
struct Queue {
  uint64_t startable = 0;
  uint64_t oversized = 0;
  Duration oldest_wait{};
  bool saturated = false;  // Of a pool.
  bool contends = false;   // Of a type: it waits only for permits that others will give back.
};

struct Queues {
  explicit Queues(const std::vector<Backlog>& backlogs) {
    for (const Backlog& backlog : backlogs) {
      Queue& of_type = types[backlog.type];
      // The type's own workers could not take what is for a tenant's.
      const bool shared = backlog.type == nullptr || backlog.lane->type()->key().tenant.empty();
      of_type.startable += shared ? backlog.startable : 0;
      of_type.oldest_wait = std::max(of_type.oldest_wait, backlog.oldest_wait);
      of_type.contends |= shared && backlog.Contends();
      of_type.oversized += backlog.oversized ? backlog.waiting : 0;
      for (size_t i = 0; i < backlog.blocks.size(); ++i) {
        Queue& of_pool = pools[&backlog.lane->claims()[i].bucket->pool()];
        of_pool.oldest_wait = std::max(of_pool.oldest_wait, backlog.oldest_wait);
        of_pool.saturated |= backlog.blocks[i] == Block::kFull;
      }
    }
  }

  std::unordered_map<const Pool*, Queue> pools;
  std::unordered_map<const Type*, Queue> types;
};

// What a type's connected workers come to.
struct Staffing {
  uint32_t workers = 0;
  uint32_t benched = 0;
  uint64_t slots = 0;
};

v1::PoolStats StatsOf(const Context& c, const Pool& pool, const Queue& queue) {
  const PoolSpec& spec = pool.spec();
  v1::PoolStats stats;
  stats.set_name(pool.name());
  stats.set_limit(spec.limit);
  stats.set_rate(spec.settings.rate);
  stats.set_used(pool.used());
  stats.set_queued(pool.queued());
  stats.set_per_key(spec.per_key);
  stats.set_per_tenant(spec.per_tenant);
  stats.set_paused(spec.paused);
  stats.set_overridden(spec.overridden);
  if (const auto own = c.config->pools().find(pool.name()); own != c.config->pools().end()) {
    const v1::PoolConfig& config = own->second;
    stats.set_configured(
        (config.limit() == 0 ? "no limit" : fmt::format("limit {}", config.limit())) +
        (config.rate().empty() ? "" : ", rate " + config.rate()));
  }
  stats.set_saturated(queue.saturated);
  *stats.mutable_oldest_wait() = ToProto(queue.oldest_wait);
  AddCounts(pool.activity.attempts, *v1::Attempt::Ending_descriptor(), *stats.mutable_attempts());
  if (spec.per_key) {
    stats.set_keys(pool.buckets().size());
    stats.set_troubled_keys(pool.troubled_keys().size());
    stats.set_open_breakers(pool.open_breakers());
    return stats;
  }
  if (spec.settings.adaptive_min) stats.set_working_limit(pool.WorkingLimit());
  if (const Bucket* whole = pool.Whole(); whole != nullptr && whole->tripped()) {
    stats.set_open_breakers(1);
    *stats.mutable_open_until() = ToProto(c.meta.ToWall(whole->open_until()));
  }
  return stats;
}

v1::TypeStats StatsOf(const Context& c, const Type& type, const Queue& queue,
                      const Staffing& staffing) {
  v1::TypeStats stats;
  stats.set_name(type.name());
  stats.set_scheduled(type.Count(Stage::kScheduled));
  stats.set_queued(type.Queued());
  stats.set_waiting(type.Waiting());
  stats.set_waiting_in_sequence(type.Count(Stage::kInLine));
  stats.set_blocked_sequences(c.jobs.sequences.BlockedBy(type).size());
  stats.set_running(type.Count(Stage::kRunning));
  stats.set_workers(staffing.workers);
  stats.set_benched_workers(staffing.benched);
  stats.set_slots(staffing.slots);
  // A type without a worker is passed over, so it could wait for ever in a pool that others keep
  // full.
  const uint64_t least = queue.contends ? 1 : 0;
  stats.set_usable_slots(std::max(least, stats.running() - type.sharing + queue.startable));
  stats.set_oversized(queue.oversized);
  stats.set_paused(type.paused());
  *stats.mutable_oldest_wait() = ToProto(queue.oldest_wait);
  const Tally& tally = type.tally;
  stats.set_alone_grants(tally.alone_grants);
  stats.set_claims_added(tally.claims_added);
  stats.set_deleted(tally.deleted);
  stats.set_output_chunks(tally.output_chunks);
  stats.set_output_bytes(tally.output_bytes);
  stats.set_signals(tally.signals);
  stats.set_waiting_for_signal(type.waiting_for_signal);
  stats.set_revision(c.revisions.Newest({type.name(), ""}));
  for (const auto& [revision, workers] : c.revisions.WorkersOf({type.name(), ""}))
    (*stats.mutable_revision_workers())[revision] = workers;
  stats.set_batches(tally.batches);
  stats.set_batched_jobs(tally.batched_jobs);
  stats.set_batchable_grants(tally.batchable_grants);
  stats.set_batch_fill(tally.batch_fill);
  stats.set_early_grants(tally.early_grants);
  *stats.mutable_wait_times() = tally.wait_times.ToProto();
  *stats.mutable_run_times() = tally.run_times.ToProto();
  AddCounts(tally.submissions, *v1::Answer::Outcome_descriptor(), *stats.mutable_submissions());
  AddCounts(tally.activity.attempts, *v1::Attempt::Ending_descriptor(), *stats.mutable_attempts());
  AddCounts(tally.finished, *v1::Job::State_descriptor(), *stats.mutable_finished());
  return stats;
}

v1::WorkerStats StatsOf(const Context& c, const Worker& worker,
                        std::unordered_map<const Type*, Staffing>& staffings) {
  const absl::btree_set<uint64_t>& tokens = c.grants.TokensOf(worker);
  v1::WorkerStats stats;
  stats.set_name(worker.name());
  stats.set_slots(worker.slots());
  stats.set_running(tokens.size());
  stats.set_stale(worker.stale_tokens().size());
  stats.set_connected(worker.connected());
  stats.set_draining(worker.connection().draining);
  AddResources(c, worker, stats);
  if (!tokens.empty() && c.grants.Find(*tokens.begin())->jobs().empty()) {
    stats.set_token(*tokens.begin());
  }
  for (const Handle<Type>& type : worker.connection().types) {
    stats.add_types(type->name());
    if (const std::string& revision = worker.connection().RevisionOf(*type); !revision.empty())
      (*stats.mutable_revisions())[type->name()] = revision;
    if (worker.connection().draining) continue;
    Staffing& staffing = staffings[type.get()];
    ++staffing.workers;
    staffing.slots += worker.slots();
    if (!c.slots.IsBenched(worker.id(), type->name())) continue;
    ++staffing.benched;
    stats.add_benched_types(type->name());
  }
  return stats;
}

// Raises the usable slots of a fleet's types until they ask for the workers that hold all their
// resources. It stops at two workers for each usable slot, as any more would mostly be idle.
void AskForWorkers(const Fleet& fleet, v1::StatsResponse& response) {
  if (!fleet.shared || fleet.needed < 2) return;
  uint64_t usable = 0;
  v1::TypeStats* busiest = nullptr;
  for (const Type* type : fleet.types) {
    v1::TypeStats& stats = *std::ranges::lower_bound(*response.mutable_types(), type->name(), {},
                                                     &v1::TypeStats::name);
    usable += stats.usable_slots();
    if (busiest == nullptr || stats.usable_slots() > busiest->usable_slots()) busiest = &stats;
  }
  if (usable == 0) return;
  const uint64_t least = (std::min<uint64_t>(fleet.needed, 2 * usable) - 1) * fleet.slots + 1;
  if (least > usable) busiest->set_usable_slots(busiest->usable_slots() + least - usable);
}

void AddTenants(const Context& c, v1::StatsResponse& response) {
  std::set<std::string> names;
  for (const auto& entry : c.config->tenants()) names.insert(entry.first);
  for (const Tenant* tenant : c.tenants.Largest(kMaxShown)) names.insert(tenant->name());
  for (const std::string& name : names) *response.add_tenants() = core::StatsOf(c, name);
  response.set_tenant_refusals(c.tenants.refusals);
  response.set_repeated_requests(c.requests.repeats);
}

void AddStuck(const Context& c, v1::StatsResponse& response) {
  c.grants.VisitStuck([&](const Grant& grant) {
    v1::StuckGrant& stuck = *response.add_stuck_grants();
    stuck.set_job_id(grant.FirstJobId());
    stuck.set_token(grant.token());
    stuck.set_worker(grant.worker()->name());
    *stuck.mutable_stopping_for() = ToProto(c.now() - grant.stopped_at());
    return std::cmp_less(response.stuck_grants_size(), kMaxPageSize);
  });
}

}  // namespace

v1::TenantStats StatsOf(const Context& c, const std::string& tenant) {
  const TenantSettings settings = SettingsOfTenant(*c.config, tenant);
  v1::TenantStats stats;
  stats.set_name(tenant);
  stats.set_weight(settings.weight);
  if (settings.max_queued != UINT64_MAX) stats.set_max_queued(settings.max_queued);
  const Tenant* known = c.tenants.Find(tenant);
  if (known == nullptr) return stats;
  stats.set_unfinished(known->unfinished());
  for (const auto& [type, account] : known->accounts()) {
    stats.set_running(stats.running() + account.Count(Stage::kRunning));
  }
  return stats;
}

v1::PoolStats StatsOf(const Context& c, const Pool& pool, const std::vector<Backlog>& backlogs) {
  return StatsOf(c, pool, Queues(backlogs).pools[&pool]);
}

v1::StatsResponse StatsOf(const Context& c, const std::vector<Backlog>& backlogs, Remedy remedy) {
  v1::StatsResponse response;
  std::unordered_map<const Type*, Staffing> staffings;
  for (const auto& [instance, worker] : c.workers.all()) {
    *response.add_workers() = StatsOf(c, *worker, staffings);
  }
  std::sort(response.mutable_workers()->pointer_begin(), response.mutable_workers()->pointer_end(),
            [](const auto* a, const auto* b) { return a->name() < b->name(); });

  Queues queues(backlogs);
  for (const auto& [name, pool] : c.pools.all()) {
    *response.add_pools() = StatsOf(c, *pool, queues.pools[pool.get()]);
  }
  for (const auto& [name, type] : c.types.all()) {
    *response.add_types() = StatsOf(c, *type, queues.types[type.get()], staffings[type.get()]);
  }
  const Fleets fleets(c, backlogs);
  for (const Fleet& fleet : fleets.all()) AskForWorkers(fleet, response);
  AddResourceTotals(c, response);
  *response.mutable_schedules() = c.schedules.Stats();
  AddTenants(c, response);
  AddStuck(c, response);
  *response.mutable_blobs() = c.blobs.Stats();
  response.set_deleting(c.deletions.size());
  response.set_output_readers(c.readers.size());
  v1::MemoryStats& memory = *response.mutable_memory();
  memory.set_used_bytes(c.memory.used);
  memory.set_limit_bytes(c.MemoryLimit());
  memory.set_refusals(c.memory.refusals);
  memory.set_held_parents(c.waits.held.size());
  Suggest(c, backlogs, fleets, remedy, response);
  return response;
}

}  // namespace weir::core

// Labels name only pools, types, the config's tenants, revisions in use, resources without their
// keys, the workers that have those, and enum values, so the number of series is bounded.
#include "common/net/metrics.h"

#include <algorithm>
#include <functional>
#include <set>

#include "absl/strings/ascii.h"
#include "common/clock.h"
#include "common/resources.h"
#include "common/spec.h"
#include "common/stall.h"
#include "common/status.h"
#include "coordinator/core/tables/histogram.h"
#include "coordinator/http/reports.h"
#include "weir/v1/jobs.pb.h"

namespace weir::http {
namespace {

using google::protobuf::RepeatedPtrField;
using v1::PoolStats;
using v1::TypeStats;

double ValueOf(const google::protobuf::Duration& duration) { return Seconds(duration); }
double ValueOf(double number) { return number; }

void Add(Metrics& metrics, const v1::Histogram& histogram, const Metrics::Labels& labels = {}) {
  metrics.Add(core::Histogram::kBoundsInSeconds,
              {histogram.counts().data(), static_cast<size_t>(histogram.counts_size())},
              histogram.total_seconds(), labels);
}

// Metrics that have series for each pool, or for each type.
template <typename Stats>
struct ForEach {
  void Gauge(const char* name, const char* help, auto field) const {
    metrics.Gauge(name, help);
    AddSeries(field);
  }

  void Counter(const char* name, const char* help, auto field) const {
    metrics.Counter(name, help);
    AddSeries(field);
  }

  void AddSeries(auto field) const {
    for (const Stats& each : all) {
      const double value = ValueOf(std::invoke(field, each));
      if (value != 0 || zeros) metrics.Add(value, {{label, each.name()}});
    }
  }

  // Zeros are included, or a rate would miss the first of each.
  void Counter(
      const char* name, const char* help, auto field, const char* by,
      const google::protobuf::EnumDescriptor* values,
      bool (*wanted)(int) = [](int /*value*/) { return true; }) const {
    metrics.Counter(name, help);
    for (const Stats& each : all) {
      const auto& counts = std::invoke(field, each);
      for (int i = 1; i < values->value_count(); ++i) {
        if (!wanted(values->value(i)->number())) continue;
        const std::string value(values->value(i)->name());
        metrics.Add(counts.contains(value) ? counts.at(value) : 0,
                    {{label, each.name()}, {by, absl::AsciiStrToLower(value)}});
      }
    }
  }

  void Histogram(const char* name, const char* help, auto field) const {
    metrics.Histogram(name, help);
    for (const Stats& each : all) Add(metrics, std::invoke(field, each), {{label, each.name()}});
  }

  Metrics& metrics;
  const char* label;
  const RepeatedPtrField<Stats>& all;
  bool zeros = true;
};

void AddPools(const ForEach<PoolStats>& pools) {
  pools.Gauge("weir_pool_used", "Weight held now.", &PoolStats::used);
  pools.Gauge("weir_pool_limit", "The limit: each key's for a per_key pool, and 0 for none.",
              &PoolStats::limit);
  pools.Gauge("weir_pool_working_limit",
              "Where an adaptive pool without keys stands, and otherwise the limit.", WorkingLimit);
  pools.Gauge("weir_pool_queued", "Queued jobs and waiting holders that claim it.",
              &PoolStats::queued);
  pools.Gauge("weir_pool_saturated",
              "1 while something waits because it or one of its keys is full.",
              &PoolStats::saturated);
  pools.Gauge("weir_pool_paused", "1 while it is paused.", &PoolStats::paused);
  pools.Gauge("weir_pool_keys", "Keys of a per_key pool that are not at rest.", &PoolStats::keys);
  pools.Gauge("weir_pool_troubled_keys",
              "Those with recent failures, an open breaker or a lowered limit.",
              &PoolStats::troubled_keys);
  pools.Gauge("weir_pool_open_breakers", "Breakers that are not closed: its own, or its keys'.",
              &PoolStats::open_breakers);
  pools.Gauge("weir_pool_oldest_wait_seconds", "How long the oldest of its queued has waited.",
              &PoolStats::oldest_wait);
  pools.Counter("weir_pool_attempts_total", "Attempts that held it, by their ending.",
                &PoolStats::attempts, "ending", v1::Attempt::Ending_descriptor());
}

void AddTypes(const ForEach<TypeStats>& types) {
  types.Gauge("weir_type_scheduled", "Jobs that wait for a time.", &TypeStats::scheduled);
  types.Gauge("weir_type_queued", "Jobs that wait for permits, a worker or their key.",
              &TypeStats::queued);
  types.Gauge("weir_type_waiting",
              "Jobs that wait for other jobs, a signal or their turn, or sleep.",
              &TypeStats::waiting);
  types.Gauge("weir_type_blocked_sequences", "Sequences that a failed job of the type holds up.",
              &TypeStats::blocked_sequences);
  types.Gauge("weir_type_running", "Jobs that are running.", &TypeStats::running);
  types.Gauge("weir_type_oldest_wait_seconds", "How long the oldest queued job has waited.",
              &TypeStats::oldest_wait);
  types.Gauge("weir_type_paused", "1 while the type is paused.", &TypeStats::paused);
  types.Gauge("weir_type_workers", "Connected workers that serve the type.", &TypeStats::workers);
  types.Gauge("weir_type_benched_workers",
              "Those that get only probes, because they fail jobs that others finish.",
              &TypeStats::benched_workers);
  types.Gauge("weir_type_slots", "The slots of its connected workers.", &TypeStats::slots);
  types.Gauge("weir_type_usable_slots",
              "Running jobs, and waiting ones that could get permits. Scale workers by it.",
              &TypeStats::usable_slots);
  types.Gauge("weir_type_oversized", "Queued jobs whose resources fit none of its workers.",
              &TypeStats::oversized);
  types.Counter("weir_submissions_total", "Submissions, by their outcome.", &TypeStats::submissions,
                "outcome", v1::Answer::Outcome_descriptor());
  types.Counter("weir_attempts_total", "Attempts, by their ending.", &TypeStats::attempts, "ending",
                v1::Attempt::Ending_descriptor());
  types.Counter("weir_finished_jobs_total", "Jobs, by their final state.", &TypeStats::finished,
                "state", v1::Job::State_descriptor(),
                [](int state) { return IsFinished(static_cast<v1::Job::State>(state)); });
  types.Counter("weir_batches_total", "Grants of two or more jobs.", &TypeStats::batches);
  types.Counter("weir_batched_jobs_total", "The jobs in those.", &TypeStats::batched_jobs);
  types.Counter("weir_batchable_grants_total", "Grants that could have been batches.",
                &TypeStats::batchable_grants);
  types.Counter("weir_batch_fill_total", "The sum of how full those were, each from 0 to 1.",
                &TypeStats::batch_fill);
  types.Counter("weir_early_grants_total", "Grants that left without waiting for the disk.",
                &TypeStats::early_grants);
  types.Counter("weir_alone_grants_total",
                "Grants that had a worker to themselves, after a process that they shared died.",
                &TypeStats::alone_grants);
  types.Counter("weir_claims_added_total", "Jobs that a worker handed back for claims they lacked.",
                &TypeStats::claims_added);
  types.Counter("weir_deleted_jobs_total", "Jobs that somebody has deleted.", &TypeStats::deleted);
  types.Histogram("weir_wait_seconds", "From being ready to run until the grant.",
                  &TypeStats::wait_times);
  types.Histogram("weir_run_seconds", "From the grant until the attempt ended.",
                  &TypeStats::run_times);
}

// Most types use none of these, and then have no series.
void AddSignalsAndOutput(Metrics& metrics, const v1::StatsResponse& stats) {
  const ForEach<TypeStats> types{metrics, "type", stats.types(), /*zeros=*/false};
  types.Gauge("weir_type_waiting_for_signal", "Waiting jobs that wait for a signal.",
              &TypeStats::waiting_for_signal);
  types.Gauge("weir_type_waiting_in_sequence", "Waiting jobs that wait for their turn.",
              &TypeStats::waiting_in_sequence);
  types.Counter("weir_signals_total", "Signals that jobs have been sent.", &TypeStats::signals);
  types.Counter("weir_output_chunks_total", "Chunks that jobs have emitted.",
                &TypeStats::output_chunks);
  types.Counter("weir_output_bytes_total", "The size of those.", &TypeStats::output_bytes);
  if (stats.output_readers() == 0) return;
  metrics.Gauge("weir_output_readers", "Open streams that read a job's output.")
      .Add(stats.output_readers());
}

void AddRevisions(Metrics& metrics, const RepeatedPtrField<TypeStats>& types) {
  metrics.Gauge("weir_type_newest_revision", "1 for the revision that the type's new jobs get.");
  for (const TypeStats& type : types) {
    if (!type.revision().empty())
      metrics.Add(1, {{"type", type.name()}, {"revision", type.revision()}});
  }
  metrics.Gauge("weir_type_revision_workers", "The type's connected workers, by their revision.");
  for (const TypeStats& type : types) {
    for (const auto& [revision, workers] : type.revision_workers())
      metrics.Add(workers, {{"type", type.name()}, {"revision", revision}});
  }
}

void AddResources(Metrics& metrics, const v1::StatsResponse& stats) {
  using v1::ResourceStats;
  const ForEach<ResourceStats> resources{metrics, "resource", stats.resources()};
  resources.Gauge("weir_resource_loaded", "How many are loaded, over all keys and workers.",
                  &ResourceStats::loaded);
  resources.Gauge("weir_resource_failing_workers", "Workers whose last load of one failed or hung.",
                  &ResourceStats::failing_workers);
  resources.Counter("weir_resource_loads_total", "Loads that succeeded.", &ResourceStats::loads);
  resources.Counter("weir_resource_failed_loads_total", "Loads that failed or hung.",
                    &ResourceStats::failed_loads);
  resources.Counter("weir_resource_load_seconds_total", "What workers say that their loads took.",
                    &ResourceStats::load_time);

  std::set<std::pair<std::string, std::string>> placed;  // Workers may share a name.
  using Resource = v1::WorkerStats::Resource;
  for (const v1::WorkerStats& worker : stats.workers()) {
    for (const Resource& each : worker.resources()) {
      if (each.state() != Resource::IN_USE && each.state() != Resource::IDLE) continue;
      placed.emplace(NameWithoutKey(each.name()), worker.name());
    }
  }
  metrics.Gauge("weir_resource_on_worker", "1 while the worker has it loaded, with any key.");
  for (const auto& [resource, worker] : placed)
    metrics.Add(1, {{"resource", resource}, {"worker", worker}});
}

void AddBlobs(Metrics& metrics, const v1::BlobStats& blobs) {
  metrics.Gauge("weir_blobs", "Large values that are stored.").Add(blobs.count());
  metrics.Gauge("weir_blob_bytes", "What those take, in the data folder or a bucket.")
      .Add(blobs.bytes());
  metrics.Gauge("weir_blobs_to_delete", "Those that nothing refers to any more.")
      .Add(blobs.to_delete());
}

void AddTenants(Metrics& metrics, const v1::StatsResponse& stats, const v1::Config& config) {
  RepeatedPtrField<v1::TenantStats> named;
  for (const v1::TenantStats& tenant : stats.tenants()) {
    if (config.tenants().contains(tenant.name())) *named.Add() = tenant;
  }
  const ForEach<v1::TenantStats> tenants{metrics, "tenant", named};
  tenants.Gauge("weir_tenant_unfinished", "Unfinished jobs, for a tenant that the config names.",
                &v1::TenantStats::unfinished);
  tenants.Gauge("weir_tenant_running", "Those that are running.", &v1::TenantStats::running);
  tenants.Gauge("weir_tenant_max_queued",
                "The most that it may have, or 0 for no limit of its own.",
                &v1::TenantStats::max_queued);
  metrics.Counter("weir_tenant_refusals_total", "Submissions refused for any tenant's max_queued.")
      .Add(stats.tenant_refusals());
}

void AddMemory(Metrics& metrics, const v1::MemoryStats& memory) {
  metrics.Gauge("weir_memory_used_bytes", "What counts against the setting memory.")
      .Add(memory.used_bytes());
  metrics.Gauge("weir_memory_limit_bytes", "The use at which new jobs are refused.")
      .Add(memory.limit_bytes());
  metrics
      .Counter("weir_memory_refusals_total",
               "Jobs, calls, watches, holders and schedules refused for memory.")
      .Add(memory.refusals());
  metrics.Gauge("weir_memory_held_parents", "Jobs whose next children wait for memory.")
      .Add(memory.held_parents());
}

void AddCluster(Metrics& metrics, const v1::Cluster& cluster, bool leads) {
  metrics.Gauge("weir_cluster_leading", "1 on the replica that leads.").Add(leads);
  metrics.Gauge("weir_cluster_term", "Rises with each new leader.").Add(cluster.term());
  if (!leads) return;
  metrics.Gauge("weir_cluster_standbys", "Replicas that are ready to take over.")
      .Add(std::ranges::count(cluster.replicas(), v1::Cluster::Replica::STANDBY,
                              &v1::Cluster::Replica::role));
  metrics.Gauge("weir_cluster_lag_seconds", "How far behind the journal a replica is.");
  for (const v1::Cluster::Replica& replica : cluster.replicas()) {
    metrics.Add(Seconds(replica.lag()), {{"replica", replica.address()}});
  }
  metrics.Gauge("weir_cluster_journal_bytes", "What the journal has in etcd and the bucket.")
      .Add(cluster.journal_bytes());
  metrics.Gauge("weir_cluster_etcd_bytes", "The size of an etcd member's database.")
      .Add(cluster.etcd_bytes());
  using Problem = v1::Cluster::Problem;
  metrics.Gauge("weir_cluster_problem", "1 while `weir cluster status` reports one of this kind.");
  for (int kind = Problem::Kind_MIN + 1; kind <= Problem::Kind_MAX; ++kind) {
    metrics.Add(std::ranges::count(cluster.problems(), kind, &Problem::kind),
                {{"kind", absl::AsciiStrToLower(Problem::Kind_Name(kind))}});
  }
}

}  // namespace

WebResponse MetricsOfStandby(const v1::Cluster& cluster) {
  Metrics metrics;
  AddCluster(metrics, cluster, /*leads=*/false);
  return metrics.Response();
}

WebResponse MetricsOf(const Snapshot& snapshot) {
  const auto& store = snapshot.coordinator.store();
  // Only a stall may leave series out, because weir_store_stalled or weir_cluster_problem says so.
  if (!snapshot.stats.ok() && CheckNotStalled(snapshot.coordinator).ok()) {
    return {503, MessageOf(snapshot.stats.status()) + "\n"};
  }
  Metrics metrics;
  metrics.Gauge("weir_store_size_bytes", "What the store takes on disk.").Add(store.size_bytes());
  metrics.Gauge("weir_store_stalled", "1 while a commit has waited for the disk for over 5 s.")
      .Add(store.stalled() && EtcdProblemOf(snapshot.coordinator) == nullptr);
  metrics.Gauge("weir_disk_free_bytes", "Free space on the data folder's disk.")
      .Add(store.free_bytes());
  metrics.Gauge("weir_disk_min_free_bytes", "The free space below which submissions are refused.")
      .Add(snapshot.coordinator.config().min_free_bytes());
  metrics.Gauge("weir_disk_grants_held", "1 while the disk is so full that nothing is granted.")
      .Add(store.grants_held());
  Add(metrics.Histogram("weir_commit_seconds", "Writing and syncing one commit."),
      store.commit_times());
  if (snapshot.coordinator.has_cluster())
    AddCluster(metrics, snapshot.coordinator.cluster(), /*leads=*/true);
  if (snapshot.stats.ok()) {
    AddPools({metrics, "pool", snapshot.stats->pools()});
    AddTypes({metrics, "type", snapshot.stats->types()});
    AddTenants(metrics, *snapshot.stats, snapshot.coordinator.config());
    AddMemory(metrics, snapshot.stats->memory());
    AddSignalsAndOutput(metrics, *snapshot.stats);
    AddRevisions(metrics, snapshot.stats->types());
    AddResources(metrics, *snapshot.stats);
    AddBlobs(metrics, snapshot.stats->blobs());
    metrics.Gauge("weir_deleting_jobs", "Jobs that are being deleted, and are not yet gone.")
        .Add(snapshot.stats->deleting());
    uint64_t stale = 0;
    for (const v1::WorkerStats& worker : snapshot.stats->workers()) stale += worker.stale();
    metrics.Gauge("weir_stale_slots", "Slots taken by work that holds no permits any more.")
        .Add(stale);
    metrics.Gauge("weir_stuck_grants", "Grants that were told to stop over 30 s ago, and have not.")
        .Add(snapshot.stats->stuck_grants_size());
    metrics
        .Counter("weir_repeated_requests_total",
                 "Submissions that were sent again, and known by their id.")
        .Add(snapshot.stats->repeated_requests());
    const v1::ScheduleStats& schedules = snapshot.stats->schedules();
    metrics.Gauge("weir_schedules", "Schedules, paused or not.").Add(schedules.count());
    metrics.Gauge("weir_schedules_failing", "Schedules whose job is being refused.")
        .Add(schedules.failing());
    metrics.Counter("weir_schedule_ticks_total", "Jobs that schedules have submitted.")
        .Add(schedules.ticks());
  }
  return metrics.Response();
}

}  // namespace weir::http

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <span>
#include <thread>

#include "absl/strings/str_join.h"
#include "cli/command.h"
#include "cli/output.h"
#include "common/limits.h"
#include "common/stall.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

using std::to_string;

std::string NotesOn(const v1::PoolStats& pool) {
  std::vector<std::string> notes;
  if (pool.saturated()) notes.emplace_back("saturated");
  if (pool.paused()) notes.emplace_back("paused");
  if (pool.per_key()) {
    notes.push_back(fmt::format("limit for each {}, {} active",
                                pool.per_tenant() ? "tenant" : "key", pool.keys()));
  }
  if (!pool.rate().empty()) notes.push_back("rate " + pool.rate());
  if (pool.overridden()) notes.emplace_back("limit overridden");
  if (pool.has_working_limit() && pool.working_limit() < pool.limit()) {
    notes.push_back(fmt::format("working limit {}", pool.working_limit()));
  }
  if (pool.has_open_until())
    notes.push_back("breaker open; probes from " + TimeText(pool.open_until()));
  if (pool.per_key() && pool.open_breakers() > 0)
    notes.push_back(Count(pool.open_breakers(), "breaker") + " open");
  if (pool.troubled_keys() > 0) notes.push_back(Count(pool.troubled_keys(), "key") + " in trouble");
  return absl::StrJoin(notes, "; ");
}

std::string NotesOn(const v1::WorkerStats& worker) {
  std::vector<std::string> notes;
  if (!worker.connected()) notes.emplace_back("not connected");
  if (worker.draining()) notes.emplace_back("draining");
  if (worker.stale() > 0)
    notes.push_back(Count(worker.stale(), "slot") + " taken by work with no permits");
  if (worker.token() != 0) notes.push_back(fmt::format("token {}", worker.token()));
  if (!worker.benched_types().empty()) {
    notes.push_back("benched for " + absl::StrJoin(worker.benched_types(), ","));
  }
  for (const std::string& type : worker.types()) {
    if (!worker.revisions().contains(type)) continue;
    notes.push_back(fmt::format("{}revision {}", worker.types_size() > 1 ? type + " at " : "",
                                worker.revisions().at(type)));
  }
  return absl::StrJoin(notes, "; ");
}

bool IsFault(v1::Suggestion::Cause cause) {
  return cause == v1::Suggestion::LOW_DISK || cause == v1::Suggestion::MEMORY_FULL ||
         cause == v1::Suggestion::STUCK_GRANT || cause == v1::Suggestion::NO_WORKER ||
         cause == v1::Suggestion::WORKER_FAILING || cause == v1::Suggestion::SLOW_UPSTREAM ||
         cause == v1::Suggestion::STALE_WORK || cause == v1::Suggestion::NO_ROOM ||
         cause == v1::Suggestion::LOAD_FAILING || cause == v1::Suggestion::SEQUENCE_BLOCKED;
}

std::string GaugeOf(const v1::PoolStats& pool) {
  constexpr uint64_t kCells = 10;
  if (pool.per_key() || pool.limit() == 0) return "";
  std::string gauge;
  for (uint64_t cell = 0; cell < kCells; ++cell)
    gauge += cell * pool.limit() < pool.used() * kCells ? "█" : "░";
  return gauge;
}

void AddPools(const v1::StatsResponse& stats, Page& page) {
  Rows rows = {{"POOL", "USED", "LIMIT", "QUEUED", "OLDEST", ""}};
  std::vector<Style> styles = {Style::kBold};
  if (page.on_terminal()) rows[0].insert(rows[0].begin() + 1, "");
  for (const v1::PoolStats& pool : stats.pools()) {
    const auto wait = std::chrono::round<std::chrono::seconds>(FromProto(pool.oldest_wait()));
    rows.push_back({pool.name(), to_string(pool.used()),
                    pool.limit() == 0 ? "-" : to_string(pool.limit()), to_string(pool.queued()),
                    pool.queued() == 0 ? "-" : FormatDuration(wait), NotesOn(pool)});
    if (page.on_terminal()) rows.back().insert(rows.back().begin() + 1, GaugeOf(pool));
    styles.push_back(pool.open_breakers() > 0 ? Style::kRed
                     : pool.saturated()       ? Style::kYellow
                                              : Style::kPlain);
  }
  page.AddTable(rows, styles);
}

std::vector<std::string> RowOf(const v1::TypeStats& type, const Page& page) {
  const auto count = [](const auto& counts, const char* name) -> uint64_t {
    return counts.contains(name) ? counts.at(name) : 0;
  };
  uint64_t deduplicated = 0;
  for (const char* outcome : {"DUPLICATE", "REPLACED", "UNCHANGED", "CACHED", "COOLDOWN"}) {
    deduplicated += count(type.submissions(), outcome);
  }
  // A suggestion says this too, and in 80 columns it would crowd out the headings.
  const bool unserved = type.workers() == 0 && type.queued() > 0 && !page.on_terminal();
  std::vector<std::string> notes;
  for (const auto& [jobs, how] :
       {std::pair(type.waiting() - type.waiting_for_signal() - type.waiting_in_sequence(),
                  "waiting"),
        {type.waiting_for_signal(), "waiting for a signal"},
        {type.waiting_in_sequence(), "waiting in a sequence"}}) {
    if (jobs > 0) notes.push_back(fmt::format("{} {}", jobs, how));
  }
  if (type.blocked_sequences() > 0)
    notes.push_back(Count(type.blocked_sequences(), "sequence") + " blocked");
  if (type.batchable_grants() > 0) {
    notes.push_back(
        fmt::format("batches {:.0f}% full", 100 * type.batch_fill() / type.batchable_grants()));
  }
  if (type.paused() || unserved)
    notes.emplace_back(type.paused() ? "paused" : "no worker serves it");
  return {type.name(),
          to_string(type.running()),
          to_string(type.queued()),
          to_string(type.scheduled()),
          to_string(count(type.finished(), "SUCCEEDED")),
          to_string(count(type.finished(), "FAILED")),
          to_string(deduplicated),
          to_string(type.workers()),
          absl::StrJoin(notes, "; ")};
}

void AddRevisions(const v1::StatsResponse& stats, Page& page) {
  Rows rows = {{"TYPE", "REVISION", "WORKERS", ""}};
  for (const v1::TypeStats& type : stats.types()) {
    if (type.revision().empty() && type.revision_workers().empty()) continue;
    std::map<std::string, uint32_t> workers(type.revision_workers().begin(),
                                            type.revision_workers().end());
    workers.try_emplace(type.revision(), 0);
    for (const auto& [revision, count] : workers) {
      rows.push_back({type.name(), revision.empty() ? "(none)" : revision, to_string(count),
                      revision == type.revision() ? "newest" : ""});
    }
  }
  if (rows.size() == 1) return;
  page.AddTable(rows);
  page.AddText("");
}

void AddBlobsAndDeletions(const v1::StatsResponse& stats, Page& page) {
  if (const v1::BlobStats& blobs = stats.blobs(); blobs.count() > 0) {
    page.AddText(fmt::format(
        "large values: {}, of {} in all{}", blobs.count(), SizeText(blobs.bytes()),
        blobs.to_delete() == 0 ? "" : fmt::format("; {} still to be deleted", blobs.to_delete())));
  }
  uint64_t deleted = 0;
  for (const v1::TypeStats& type : stats.types()) deleted += type.deleted();
  if (deleted > 0) page.AddText("deleted since the start: " + Count(deleted, "job"));
  if (stats.deleting() > 0) page.AddText("being deleted: " + Count(stats.deleting(), "job"));
}

void AddSignalsAndOutput(const v1::StatsResponse& stats, Page& page) {
  uint64_t signals = 0;
  uint64_t chunks = 0;
  uint64_t bytes = 0;
  for (const v1::TypeStats& type : stats.types()) {
    signals += type.signals();
    chunks += type.output_chunks();
    bytes += type.output_bytes();
  }
  if (signals > 0) page.AddText("sent since the start: " + Count(signals, "signal"));
  if (chunks == 0 && stats.output_readers() == 0) return;
  page.AddText(fmt::format("output since the start: {}, of {} in all; {} now",
                           Count(chunks, "chunk"), SizeText(bytes),
                           Count(stats.output_readers(), "reader")));
}

void AddWorkers(const v1::StatsResponse& stats, Page& page) {
  if (stats.workers().empty()) return page.AddText("no workers are connected");
  Rows workers = {{"WORKER", "TYPES", "RUNNING", "SLOTS", ""}};
  for (const v1::WorkerStats& worker : stats.workers()) {
    const bool holder = worker.connected() && worker.types().empty();
    workers.push_back({worker.name(), holder ? "(holder)" : absl::StrJoin(worker.types(), ","),
                       to_string(worker.running()), to_string(worker.slots()), NotesOn(worker)});
  }
  page.AddTable(workers);
}

std::string ResourcesOf(const v1::WorkerStats& worker) {
  using Resource = v1::WorkerStats::Resource;
  constexpr size_t kMostLoaded = 5;
  constexpr size_t kMostFailed = 2;
  std::vector<std::string> loaded;
  std::vector<std::string> failed;
  for (const Resource& resource : worker.resources()) {
    (resource.state() == Resource::FAILED ? failed : loaded)
        .push_back(resource.name() + (resource.state() == Resource::LOADING ? " (loading)" : ""));
  }
  const auto join = [](const std::vector<std::string>& names, size_t most) {
    if (names.size() <= most) return absl::StrJoin(names, ", ");
    return absl::StrJoin(std::span(names).first(most), ", ") + ", ...";
  };
  std::string held = loaded.empty() ? "-" : join(loaded, kMostLoaded);
  if (!failed.empty()) held += "; failed to load " + join(failed, kMostFailed);
  if (worker.swapping_to().empty()) return held;
  return held + "; making room for " + absl::StrJoin(worker.swapping_to(), ", ");
}

void AddResources(const v1::StatsResponse& stats, Page& page) {
  Rows rows = {{"WORKER", "CAPACITY", "LOADS", "LOAD TIME", "LOADED"}};
  for (const v1::WorkerStats& worker : stats.workers()) {
    if (worker.resources().empty() && worker.capacity() == 0) continue;
    const std::string capacity = fmt::format("{}/{}", worker.capacity_used(), worker.capacity());
    rows.push_back({worker.name(), worker.capacity() == 0 ? "-" : capacity,
                    to_string(worker.loads()), FormatDuration(FromProto(worker.load_time())),
                    ResourcesOf(worker)});
  }
  if (rows.size() == 1) return;
  page.AddTable(rows);
  page.AddText("");
}

void AddTenants(const v1::StatsResponse& stats, Page& page) {
  constexpr size_t kMostTenants = 10;
  if (stats.tenants().empty()) return;
  std::vector<v1::TenantStats> tenants(stats.tenants().begin(), stats.tenants().end());
  std::ranges::sort(tenants, {}, [](const v1::TenantStats& each) {
    return std::pair(~each.unfinished(), each.name());
  });
  Rows rows = {{"TENANT", "RUNNING", "UNFINISHED", "LIMIT", "WEIGHT", ""}};
  for (const v1::TenantStats& tenant :
       std::span(tenants).first(std::min(tenants.size(), kMostTenants))) {
    const uint64_t limit = tenant.max_queued();
    rows.push_back({tenant.name(), to_string(tenant.running()), to_string(tenant.unfinished()),
                    limit == 0 ? "-" : to_string(limit), to_string(tenant.weight()),
                    limit > 0 && tenant.unfinished() >= limit ? "full" : ""});
  }
  page.AddTable(rows);
  if (tenants.size() > kMostTenants) page.AddText("these have the most jobs; --json has more");
  page.AddText("");
}

// What needs doing comes before the long tables, so that a live view always shows it.
absl::Status AddStats(const Client& client, Page& page) {
  WEIR_ASSIGN_OR_RETURN(const v1::GetCoordinatorResponse coordinator, client.GetCoordinator());
  const auto& store = coordinator.store();
  WEIR_RETURN_IF_ERROR(CheckNotStalled(coordinator));
  WEIR_ASSIGN_OR_RETURN(const v1::StatsResponse stats, client.Stats());
  const bool confined = coordinator.key().confinement().ByteSizeLong() > 0;
  AddPools(stats, page);
  if (store.low_on_disk()) {
    page.AddText("");
    page.AddText(fmt::format("The disk has {} free, so submissions are refused{}. Free some "
                             "space, or shorten retention.",
                             confined ? "little" : "only " + SizeText(store.free_bytes()),
                             store.grants_held() ? " and grants are held" : ""),
                 Style::kRed);
  }
  if (const uint64_t failing = stats.schedules().failing(); failing > 0) {
    page.AddText("");
    page.AddText("The job of " + Count(failing, "schedule") +
                     " is being refused. `weir schedule list` says why.",
                 Style::kRed);
  }
  for (const v1::Suggestion& suggestion : stats.suggestions()) {
    page.AddText("");
    page.AddText(suggestion.text(), IsFault(suggestion.cause()) ? Style::kRed : Style::kYellow);
  }
  Rows types = {
      {"TYPE", "RUNNING", "QUEUED", "SCHEDULED", "SUCCEEDED", "FAILED", "DEDUPED", "WORKERS", ""}};
  for (const v1::TypeStats& type : stats.types()) types.push_back(RowOf(type, page));
  page.AddText("");
  page.AddTable(types);
  page.AddText("");
  AddRevisions(stats, page);
  AddTenants(stats, page);
  const v1::ApiKey& key = coordinator.key();
  if (key.confinement().tenants().empty()) {
    AddWorkers(stats, page);
    page.AddText("");
    AddResources(stats, page);
  }
  if (confined) {
    page.AddText(fmt::format("weir {}; this is only what the key {} may see", coordinator.version(),
                             key.name()));
    return absl::OkStatus();
  }
  page.AddText(fmt::format("weir {}, started {}; the store takes {}, with {} free",
                           coordinator.version(), TimeText(coordinator.started_at()),
                           SizeText(store.size_bytes()), SizeText(store.free_bytes())));
  const v1::MemoryStats& memory = stats.memory();
  page.AddText(fmt::format(
      "memory: {} of {} in use{}", SizeText(memory.used_bytes()), SizeText(memory.limit_bytes()),
      memory.refusals() == 0 ? "" : "; " + Count(memory.refusals(), "refusal")));
  AddBlobsAndDeletions(stats, page);
  AddSignalsAndOutput(stats, page);
  return absl::OkStatus();
}

class StatsCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--watch", watch_, "Keep them up to date, every second")
        .Coordinator()
        .Json()
        .Notes("SUCCEEDED, FAILED and DEDUPED count from when the coordinator started.");
  }

  Exit Run(const Globals& globals) override {
    const Client client(globals.endpoint);
    for (bool first = true;; first = false) {
      Page page;
      absl::Status status = globals.json ? PrintAsJson(client) : AddStats(client, page);
      // A watch outlasts a restart of the coordinator.
      if (!status.ok() && (first || !absl::IsUnavailable(status))) return status;
      if (watch_ && !globals.json && page.on_terminal()) {
        if (!status.ok()) page.AddText(MessageOf(status), Style::kRed);
        page.Redraw();
      } else {
        status.ok() ? page.Print() : PrintError(MessageOf(status));
      }
      if (!watch_ || std::fflush(stdout) != 0) return 0;
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
  }

  static absl::Status PrintAsJson(const Client& client) {
    WEIR_ASSIGN_OR_RETURN(const v1::StatsResponse stats, client.Stats());
    PrintJson(stats);
    return absl::OkStatus();
  }

  bool watch_ = false;
};

}  // namespace

std::unique_ptr<Command> NewStats() { return std::make_unique<StatsCommand>(); }

}  // namespace weir::cli

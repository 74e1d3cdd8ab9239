#include "coordinator/core/report/suggestions.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/report/resources.h"

namespace weir::core {
namespace {

using v1::Suggestion;
using Cause = Suggestion::Cause;

constexpr std::array kMostPressingFirst = {
    Suggestion::LOW_DISK,     Suggestion::MEMORY_FULL,    Suggestion::STUCK_GRANT,
    Suggestion::NO_WORKER,    Suggestion::NO_ROOM,        Suggestion::LOAD_FAILING,
    Suggestion::STALE_WORK,   Suggestion::WORKER_FAILING, Suggestion::SLOW_UPSTREAM,
    Suggestion::SWAPPING,     Suggestion::POOL_FULL,      Suggestion::WORKERS_BUSY,
    Suggestion::RATE_LIMITED, Suggestion::PAUSED};

constexpr Duration kRecently = std::chrono::minutes(5);

bool IsUpstreamSlow(const Activity::Counts& recent) {
  return recent.overloaded >= 2 && recent.overloaded * 10 >= recent.ended;
}

bool SlotsAreBusy(const Lane& lane) {
  Demand any = lane.demand();
  any.resources = nullptr;
  return lane.type() != nullptr && !lane.type()->HasFreeSlot(any) &&
         lane.type()->workers(lane.waits()) > 0;
}

std::string PaceText(double per_second) {
  if (per_second >= 1) return fmt::format("{:.{}f} a second", per_second, per_second < 10 ? 1 : 0);
  if (60 * per_second >= 1) return fmt::format("{:.1f} a minute", 60 * per_second);
  return fmt::format("{:.1f} an hour", 3600 * per_second);
}

void AddNames(const std::set<std::string_view>& names,
              google::protobuf::RepeatedPtrField<std::string>& out) {
  for (const std::string_view name : names) {
    if (std::cmp_less(out.size(), kMaxShown)) *out.Add() = name;
  }
}

class Diagnosis {
 public:
  Diagnosis(const Context& context, const std::vector<Backlog>& backlogs, const Fleets& fleets,
            const v1::StatsResponse& stats)
      : c_(context), fleets_(fleets) {
    // What a refused request took is freed again, so use hovers just under the limit.
    if (c_.IsMemoryFull() ||
        (c_.memory.refusals > 0 && c_.memory.used >= c_.MemoryLimit() / 10 * 9))
      AddMemory();
    for (const v1::StuckGrant& stuck : stats.stuck_grants())
      AddStuck(*c_.grants.Find(stuck.token()));
    for (const v1::WorkerStats& worker : stats.workers()) {
      if (worker.stale() > 0 && !worker.types().empty()) {
        Entry& entry = Of(Suggestion::STALE_WORK, worker.name());
        entry.worker = worker.name();
        entry.stale += worker.stale();
        entry.types.insert(worker.types().begin(), worker.types().end());
      }
      AddFailedLoads(worker);
      for (const std::string& type : worker.benched_types()) {
        Entry& entry = Of(Suggestion::WORKER_FAILING, type + " " + worker.name());
        entry.type = c_.types.all().at(type).get();
        entry.worker = worker.name();
        entry.types.insert(entry.type->name());
      }
    }
    for (const auto& [name, type] : c_.types.all()) {
      if (!IsUpstreamSlow(Recent(type.get()))) continue;
      slow_.insert(type.get());
      Entry& entry = OfType(Suggestion::SLOW_UPSTREAM, type.get());
      entry.types.insert(name);
      for (const auto& claim : type->settings().claims) entry.pools.insert(claim.pool());
    }
    for (const Backlog& backlog : backlogs) {
      if (backlog.startable > 0 && SlotsAreBusy(*backlog.lane))
        short_of_slots_.insert(backlog.type);
    }
    for (const Backlog& backlog : backlogs) Add(backlog);
    for (auto& [subject, entry] : entries_)
      entry.warming_up = entry.loaders != nullptr && AreWarmingUp(c_, *entry.loaders);
  }

  void Write(Remedy remedy, v1::StatsResponse& response) const {
    for (const auto& [subject, entry] : entries_) {
      if (std::cmp_equal(response.suggestions_size(), kMaxShown)) return;
      Suggestion& suggestion = *response.add_suggestions();
      suggestion.set_cause(entry.cause);
      suggestion.set_waiting(entry.waiting);
      std::set<std::string_view> others = entry.pools;
      if (entry.claim != nullptr) {
        suggestion.add_pools(entry.claim->bucket->pool().name());
        others.erase(suggestion.pools(0));
      }
      AddNames(others, *suggestion.mutable_pools());
      AddNames(entry.types, *suggestion.mutable_types());
      suggestion.set_text(
          fmt::format("{}. {}. {}", Problem(entry), Forecast(entry, suggestion), remedy(entry)));
    }
  }

 private:
  struct Entry : Finding {
    std::pair<bool, size_t> longest;
    std::unordered_map<const Bucket*, uint64_t> blamed;  // With the weight that waits for each.
    const TypeSlots* loaders = nullptr;                  // Of its oldest lane that has resources.
    uint64_t behind_failed = 0;
    std::set<std::string_view> pools;
    std::set<std::string_view> types;
  };
  // One resource and key, on the first worker that can't load it.
  struct FailedLoad {
    const v1::WorkerStats::Resource* resource;
    std::string worker;
    uint64_t waiting = 0;
  };
  // The stuck grants of one bucket.
  struct Stuck {
    uint64_t first_token;
    uint64_t weight = 0;
  };

  Entry& Of(Cause cause, std::string subject) {
    const size_t place = std::ranges::find(kMostPressingFirst, cause) - kMostPressingFirst.begin();
    Entry& entry = entries_[{place, std::move(subject)}];
    entry.cause = cause;
    return entry;
  }
  Entry& OfType(Cause cause, const Type* type) {
    Entry& entry = Of(cause, "type " + (type == nullptr ? "" : type->name()));
    entry.type = type;
    return entry;
  }
  Entry& OfSlots(Cause cause, const Backlog& backlog) {
    Entry& entry = Of(cause, NameOf(*backlog.lane->type()));
    entry.type = backlog.type;
    entry.slots = backlog.lane->type();
    return entry;
  }
  Entry& OfLoads(const std::string& resource) {
    return Of(Suggestion::LOAD_FAILING, std::string(NameWithoutKey(resource)));
  }
  Entry& OfStuck(uint64_t token) {
    return Of(Suggestion::STUCK_GRANT, fmt::format("{:020}", token));
  }

  Activity::Counts Recent(const Type* type) const {
    return type == nullptr ? Activity::Counts() : type->tally.activity.Since(c_.now() - kRecently);
  }

  void AddMemory() {
    Entry& entry = Of(Suggestion::MEMORY_FULL, "");
    entry.waiting = c_.waits.held.size();
    for (const auto& [name, type] : c_.types.all()) {
      if (type->Unfinished() > (entry.type == nullptr ? 0 : entry.type->Unfinished()))
        entry.type = type.get();
    }
    if (entry.type != nullptr) entry.types.insert(entry.type->name());
  }

  std::string MemoryForecast(const Entry& entry) const {
    if (entry.type == nullptr) return "No job is unfinished";
    return fmt::format(
        "Type {} has the most unfinished jobs, {}{}", entry.type->name(), entry.type->Unfinished(),
        entry.waiting == 0
            ? ""
            : ", and the children of " + Count(entry.waiting, "job") + " are held back");
  }

  void AddFailedLoads(const v1::WorkerStats& worker) {
    for (const v1::WorkerStats::Resource& resource : worker.resources()) {
      if (resource.state() != v1::WorkerStats::Resource::FAILED) continue;
      Entry& entry = OfLoads(resource.name());
      entry.types.insert(worker.types().begin(), worker.types().end());
      failed_loads_.try_emplace(resource.name(), FailedLoad{&resource, worker.name()});
      if (++entry.failures > 1) continue;
      entry.failed = &resource;
      entry.worker = worker.name();
    }
  }

  Entry& WaitBehindLoad(const std::string& resource, uint64_t waiting) {
    Entry& entry = OfLoads(resource);
    const auto found = failed_loads_.find(resource);
    if (found == failed_loads_.end()) return entry;
    FailedLoad& load = found->second;
    load.waiting += waiting;
    if (load.waiting > entry.behind_failed) {
      entry.behind_failed = load.waiting;
      entry.failed = load.resource;
      entry.worker = load.worker;
    }
    return entry;
  }

  void AddStuck(const Grant& grant) {
    Entry& entry = OfStuck(grant.token());
    entry.grant = &grant;
    for (const Permit& permit : c_.permits.Of(grant.token())) {
      Stuck& stuck = stuck_in_.try_emplace(permit.bucket.get(), Stuck{grant.token()}).first->second;
      stuck.weight += permit.weight;
      entry.pools.insert(permit.bucket->pool().name());
    }
  }

  void Add(const Backlog& backlog) {
    const Claim* claim = nullptr;
    Entry* entry = Blame(backlog, claim);
    if (entry == nullptr) return;
    Add(backlog, entry, claim);
    if (entry->cause != Suggestion::PAUSED || entry->restore_wait || backlog.type == nullptr)
      return;
    // Ending that pause would not be enough.
    const Lane& lane = *backlog.lane;
    for (size_t i = 0; i < backlog.blocks.size(); ++i) {
      if (backlog.blocks[i] != Block::kPaused) continue;
      const Claim& each = lane.claims()[i];
      if (claim != nullptr && &claim->bucket->pool() == &each.bucket->pool()) continue;
      Add(backlog, &Of(Suggestion::PAUSED, "pool " + each.bucket->pool().name()), &each);
    }
    if (lane.type()->workers(lane.waits()) == 0)
      Add(backlog, &OfSlots(Suggestion::NO_WORKER, backlog), nullptr);
  }

  static void Add(const Backlog& backlog, Entry* entry, const Claim* claim) {
    entry->waiting += backlog.waiting;
    entry->startable += backlog.startable;
    entry->slots_are_busy |= SlotsAreBusy(*backlog.lane);
    if (entry->loaders == nullptr && backlog.lane->resources() != nullptr)
      entry->loaders = backlog.lane->type();
    if (backlog.type != nullptr) entry->types.insert(backlog.type->name());
    for (const Claim& each : backlog.lane->claims())
      entry->pools.insert(each.bucket->pool().name());
    if (claim == nullptr) return;
    entry->blamed[claim->bucket.get()] += backlog.waiting * claim->weight;
    // An open breaker says most about how long it will take.
    const std::pair rank(claim->bucket->tripped() && entry->cause == Suggestion::SLOW_UPSTREAM,
                         backlog.lane->tickets().size());
    if (rank > entry->longest) {
      entry->longest = rank;
      entry->claim = claim;
    }
  }

  // Null unless no worker can have the lane's resources.
  Entry* BlameLoads(const Backlog& backlog) {
    const Lane& lane = *backlog.lane;
    if (lane.resources() == nullptr) return nullptr;
    if (backlog.oversized) {
      Entry& entry = OfSlots(Suggestion::NO_ROOM, backlog);
      if (entry.largest == nullptr || lane.resources()->size() > entry.largest->resources()->size())
        entry.largest = &lane;
      return &entry;
    }
    const Resource* failing = FailingEverywhere(c_, lane);
    return failing == nullptr ? nullptr : &WaitBehindLoad(failing->name, backlog.waiting);
  }

  // Null for a lane that is about to be granted.
  Entry* Blame(const Backlog& backlog, const Claim*& blamed) {
    const Lane& lane = *backlog.lane;
    const Type* type = backlog.type;
    const auto refuses = [&](std::initializer_list<Block> blocks) {
      const auto found = std::ranges::find_first_of(backlog.blocks, blocks);
      if (found != backlog.blocks.end()) blamed = &lane.claims()[found - backlog.blocks.begin()];
      return found != backlog.blocks.end();
    };
    const auto of_pool = [&](Cause cause) {
      return &Of(cause, "pool " + blamed->bucket->pool().name());
    };
    if (c_.IsDiskTooFullToGrant()) return &Of(Suggestion::LOW_DISK, "");
    if (const std::optional<Time> resume_at = c_.meta.grants_resume_at()) {
      Entry& entry = Of(Suggestion::PAUSED, "");
      entry.restore_wait = *resume_at - c_.now();
      return &entry;
    }
    if (type != nullptr && type->paused()) return &OfType(Suggestion::PAUSED, type);
    if (refuses({Block::kPaused})) return of_pool(Suggestion::PAUSED);
    if (type != nullptr && lane.type()->workers(lane.waits()) == 0)
      return &OfSlots(Suggestion::NO_WORKER, backlog);
    if (Entry* entry = BlameLoads(backlog)) return entry;
    if (refuses({Block::kTooHeavy})) {
      const bool by_rate = blamed->weight <= blamed->bucket->settings().limit;
      return of_pool(by_rate ? Suggestion::RATE_LIMITED : Suggestion::POOL_FULL);
    }
    if (refuses({Block::kOpen, Block::kProbing})) return &OfType(Suggestion::SLOW_UPSTREAM, type);
    const Bucket* full = refuses({Block::kFull, Block::kReserved}) ? blamed->bucket.get() : nullptr;
    if (const auto stuck = stuck_in_.find(full); stuck != stuck_in_.end()) {
      return &OfStuck(stuck->second.first_token);
    }
    // A slow upstream fills pools and slots too, and more of either would only add to its load.
    if (slow_.contains(type) || (full != nullptr && full->IsLowered())) {
      return &OfType(Suggestion::SLOW_UPSTREAM, type);
    }
    if (const Fleet* fleet = fleets_.Of(lane);
        fleet != nullptr && fleet->IsShort() &&
        lane.resources()->workers(lane.waits()) <= lane.resources()->swapping().size()) {
      Entry& entry = OfSlots(Suggestion::SWAPPING, backlog);
      entry.fleet = fleet;
      for (const Type* each : fleet->types) entry.types.insert(each->name());
      blamed = nullptr;
      return &entry;
    }
    // While other keys' jobs wait for slots, a higher limit for each key would start nothing.
    if (full != nullptr && blamed->keyed && short_of_slots_.contains(type)) {
      return &OfSlots(Suggestion::WORKERS_BUSY, backlog);
    }
    if (full != nullptr) return of_pool(Suggestion::POOL_FULL);
    if (refuses({Block::kRate})) return of_pool(Suggestion::RATE_LIMITED);
    return lane.HasFreeSlot() ? nullptr : &OfSlots(Suggestion::WORKERS_BUSY, backlog);
  }

  // Its jobs can't start until somebody acts.
  bool IsHalted(const Entry& entry) const {
    if (entry.cause == Suggestion::NO_WORKER || entry.cause == Suggestion::PAUSED) return true;
    if (entry.cause == Suggestion::LOW_DISK || entry.cause == Suggestion::NO_ROOM) return true;
    if (entry.claim == nullptr) return false;
    const auto stuck = stuck_in_.find(entry.claim->bucket.get());
    const uint64_t lost = stuck == stuck_in_.end() ? 0 : stuck->second.weight;
    const PoolSettings& settings = entry.claim->bucket->settings();
    return lost + entry.claim->weight > settings.limit || entry.claim->weight > settings.Heaviest();
  }

  // What was measured may be of other keys, or from before the rate was set.
  static double PaceOfRate(const Entry& entry) {
    double seconds = 0;
    for (const auto& [bucket, weight] : entry.blamed) {
      const std::chrono::duration<double> interval = bucket->settings().interval;
      seconds = std::max(seconds, weight * interval.count());
    }
    return seconds == 0 ? 0 : entry.waiting / seconds;
  }

  // Keys that flow freely do nothing for the backlog of those that are full.
  double PaceOf(const Entry& entry) const {
    if (entry.cause == Suggestion::RATE_LIMITED) return PaceOfRate(entry);
    if (entry.cause == Suggestion::SLOW_UPSTREAM && entry.claim != nullptr && entry.claim->keyed) {
      // Its permits come back far more slowly than those of the type's other keys.
      const Bucket& bucket = *entry.claim->bucket;
      if (bucket.usual_seconds() == 0) return 0;
      const double share = static_cast<double>(entry.longest.second) / entry.waiting;
      return bucket.permits() / bucket.usual_seconds() / share;
    }
    if (entry.type != nullptr) return entry.type->tally.activity.Pace(c_.now());
    const Pool& pool = entry.claim->bucket->pool();
    uint64_t used = 0;
    for (const auto& [bucket, weight] : entry.blamed)
      used += &bucket->pool() == &pool ? bucket->used() : 0;
    return pool.activity.Pace(c_.now()) * (used == 0 ? 1 : static_cast<double>(used) / pool.used());
  }

  std::string Forecast(const Entry& entry, Suggestion& suggestion) const {
    if (entry.cause == Suggestion::MEMORY_FULL) return MemoryForecast(entry);
    if (entry.cause == Suggestion::WORKER_FAILING) return "It gets only probes until one succeeds";
    if (entry.cause == Suggestion::STALE_WORK) return "No job can start there until that work ends";
    if (entry.waiting == 0) {
      const uint64_t queued = entry.type == nullptr ? 0 : entry.type->Queued();
      return queued == 0
                 ? "No job is queued behind it"
                 : fmt::format("Something else is holding up its {}", Count(queued, "queued job"));
    }
    const std::string waiting =
        Count(entry.waiting, "job") + (entry.waiting == 1 ? " is waiting" : " are waiting");
    if (entry.cause == Suggestion::LOAD_FAILING) return waiting + ", until a load succeeds";
    if (IsHalted(entry)) return waiting + ", and will go on waiting";
    if (entry.longest.first) {
      const Time probe_at = entry.claim->bucket->open_until();
      *suggestion.mutable_next_probe_at() = ToProto(c_.meta.ToWall(probe_at));
      if (probe_at <= c_.now()) return waiting + ", until a probe succeeds";
      return fmt::format(
          "{}, and the next probe may go in {}", waiting,
          FormatDuration(std::chrono::ceil<std::chrono::seconds>(probe_at - c_.now())));
    }
    const double pace = PaceOf(entry);
    if (pace == 0) return waiting + ", and none has ended lately to measure a rate by";
    if (entry.warming_up && entry.cause != Suggestion::RATE_LIMITED)
      return waiting + ", and it is too early to measure a rate";
    constexpr double kRoundingError = 1e-9;
    const std::chrono::duration<double> seconds(entry.waiting / pace * (1 - kRoundingError));
    const Duration time =
        seconds < kForever ? std::chrono::ceil<std::chrono::seconds>(seconds) : kForever;
    *suggestion.mutable_backlog_time() = ToProto(time);
    return fmt::format("{}, which will take about {} at {}", waiting, FormatDuration(time),
                       PaceText(pace));
  }

  std::string Symptom(const Type* type, const Bucket* bucket) const {
    const Activity::Counts recent = Recent(type);
    if (bucket != nullptr && bucket->tripped()) {
      return "the breaker of " + bucket->Name() + " is open";
    }
    if (bucket != nullptr && !IsUpstreamSlow(recent)) {
      return fmt::format("overloads have lowered the limit of {} from {} to {}", bucket->Name(),
                         bucket->settings().limit, bucket->working_limit());
    }
    return fmt::format("{} of {} attempts in the last 5 minutes timed out or were overloaded",
                       recent.overloaded, recent.ended);
  }

  std::string StuckProblem(const Grant& grant) const {
    return fmt::format(
        "{} is stuck: {} was told to stop it {} ago, and still holds its permits",
        grant.jobs().empty() ? "A holder's work" : fmt::format("Job {}", grant.FirstJobId()),
        Escape(grant.worker()->name()),
        FormatDuration(std::chrono::floor<std::chrono::seconds>(c_.now() - grant.stopped_at())));
  }

  static std::string FullProblem(const Bucket& bucket, uint32_t weight) {
    const uint32_t limit = bucket.settings().limit;
    return fmt::format("Pool {} is the bottleneck: {}", bucket.Name(),
                       weight > limit
                           ? fmt::format("jobs need {} of its limit of {}", weight, limit)
                           : fmt::format("{} of {} in use", bucket.used(), limit));
  }

  static std::string LoadProblem(const Finding& finding) {
    if (finding.failed == nullptr) return "Workers can't load a resource";  // Among very many.
    const std::string& error = finding.failed->error();
    return fmt::format(
        "Worker {} can't load {}{}{}", Escape(finding.worker), Escape(finding.failed->name()),
        finding.failures == 1 ? "" : fmt::format(", one of {} such failures", finding.failures),
        error.empty() ? "" : ": " + Escape(error));
  }

  std::string Problem(const Finding& finding) const {
    const std::string type = finding.type == nullptr ? "" : finding.type->name();
    const Bucket* bucket = finding.claim == nullptr ? nullptr : finding.claim->bucket.get();
    switch (finding.cause) {
      case Suggestion::LOW_DISK:
        return "The disk has under half of min_free_bytes free, so nothing is granted";
      case Suggestion::MEMORY_FULL:
        return fmt::format("The coordinator uses all its {} of memory, so new jobs are refused",
                           SizeText(c_.MemoryLimit()));
      case Suggestion::STUCK_GRANT:
        return StuckProblem(*finding.grant);
      case Suggestion::NO_WORKER:
        return finding.slots->workers() == 0
                   ? "No worker serves " + NameOf(*finding.slots)
                   : "No worker of " + NameOf(*finding.slots) + " takes resumed jobs and files";
      case Suggestion::NO_ROOM:
        return fmt::format("Jobs of {} need a capacity of {}, and no worker has over {}",
                           NameOf(*finding.slots), finding.largest->resources()->size(),
                           LargestCapacity(*finding.largest));
      case Suggestion::LOAD_FAILING:
        return LoadProblem(finding);
      case Suggestion::SWAPPING:
        return fmt::format("Jobs of {} wait for swaps, because {} can't hold all that is needed",
                           NameOf(*finding.slots), Count(finding.fleet->workers, "worker"));
      case Suggestion::STALE_WORK:
        return fmt::format("Worker {} has {} taken by work whose permits were taken back",
                           Escape(finding.worker), Count(finding.stale, "slot"));
      case Suggestion::WORKER_FAILING:
        return fmt::format("Worker {} fails jobs of type {} that other workers finish",
                           Escape(finding.worker), type);
      case Suggestion::SLOW_UPSTREAM:
        return fmt::format("The upstream of {} is slow: {}",
                           type.empty() ? "holders" : "type " + type,
                           Symptom(finding.type, bucket));
      case Suggestion::POOL_FULL:
        return FullProblem(*bucket, finding.claim->weight);
      case Suggestion::WORKERS_BUSY: {
        const TypeSlots& slots = *finding.slots;
        if (finding.warming_up)
          return fmt::format("Workers of {} are loading resources, or just have", NameOf(slots));
        if (!finding.slots_are_busy) {
          return fmt::format(
              "Workers are the bottleneck of {}: none with its jobs' resources is free",
              NameOf(slots));
        }
        return fmt::format("Workers are the bottleneck of {}: every slot of its {} is busy",
                           NameOf(slots),
                           Count(slots.workers() - slots.held_back(),
                                 slots.held_back() == 0 ? "worker" : "healthy worker"));
      }
      case Suggestion::RATE_LIMITED:
        return fmt::format("The rate of pool {} is the bottleneck", bucket->Name());
      default:
        if (finding.restore_wait) {
          return "The store was restored, so nothing is granted until old leases have ended";
        }
        return type.empty() ? fmt::format("Pool {} is paused", bucket->pool().name())
                            : fmt::format("Type {} is paused", type);
    }
  }

  const Context& c_;
  const Fleets& fleets_;
  std::map<std::pair<size_t, std::string>, Entry> entries_;
  std::map<std::string, FailedLoad> failed_loads_;
  std::unordered_map<const Bucket*, Stuck> stuck_in_;
  std::unordered_set<const Type*> slow_;
  std::unordered_set<const Type*> short_of_slots_;
};

}  // namespace

void Suggest(const Context& c, const std::vector<Backlog>& backlogs, const Fleets& fleets,
             Remedy remedy, v1::StatsResponse& response) {
  Diagnosis(c, backlogs, fleets, response).Write(remedy, response);
}

}  // namespace weir::core

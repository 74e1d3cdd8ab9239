#include "coordinator/core/report/findings.h"

#include <algorithm>
#include <array>
#include <map>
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
    Suggestion::LOW_DISK,         Suggestion::MEMORY_FULL,  Suggestion::STUCK_GRANT,
    Suggestion::SEQUENCE_BLOCKED, Suggestion::NO_WORKER,    Suggestion::NO_ROOM,
    Suggestion::LOAD_FAILING,     Suggestion::STALE_WORK,   Suggestion::WORKER_FAILING,
    Suggestion::SLOW_UPSTREAM,    Suggestion::SWAPPING,     Suggestion::POOL_FULL,
    Suggestion::WORKERS_BUSY,     Suggestion::RATE_LIMITED, Suggestion::PAUSED,
    Suggestion::SEQUENCE_BUSY};

constexpr Duration kRecently = std::chrono::minutes(5);

bool SlotsAreBusy(const Lane& lane) {
  Demand any = lane.demand();
  any.resources = nullptr;
  return lane.type() != nullptr && !lane.type()->HasFreeSlot(any) &&
         lane.type()->workers(lane.waits()) > 0;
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
        Finding& finding = Of(Suggestion::STALE_WORK, worker.name());
        finding.worker = worker.name();
        finding.stale += worker.stale();
        finding.types.insert(worker.types().begin(), worker.types().end());
      }
      AddFailedLoads(worker);
      for (const std::string& type : worker.benched_types()) {
        Finding& finding = Of(Suggestion::WORKER_FAILING, type + " " + worker.name());
        finding.type = c_.types.all().at(type).get();
        finding.worker = worker.name();
        finding.types.insert(finding.type->name());
      }
    }
    for (const auto& [name, type] : c_.types.all()) {
      if (!IsUpstreamSlow(RecentAttempts(c_, type.get()))) continue;
      slow_.insert(type.get());
      Finding& finding = OfType(Suggestion::SLOW_UPSTREAM, type.get());
      finding.types.insert(name);
      for (const auto& claim : type->settings().claims) finding.pools.insert(claim.pool());
    }
    for (const Backlog& backlog : backlogs) {
      if (backlog.startable > 0 && SlotsAreBusy(*backlog.lane))
        short_of_slots_.insert(backlog.type);
    }
    for (const Backlog& backlog : backlogs) Add(backlog);
    AddBlockedSequences();
    AddLongSequences();
  }

  std::vector<Finding> Take() {
    std::vector<Finding> taken;
    for (auto& [subject, finding] : findings_) {
      if (taken.size() == kMaxShown) break;
      finding.warming_up = finding.loaders != nullptr && AreWarmingUp(c_, *finding.loaders);
      finding.halted = IsHalted(finding);
      taken.push_back(std::move(finding));
    }
    return taken;
  }

 private:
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

  Finding& Of(Cause cause, std::string subject) {
    const size_t place = std::ranges::find(kMostPressingFirst, cause) - kMostPressingFirst.begin();
    Finding& finding = findings_[{place, std::move(subject)}];
    finding.cause = cause;
    return finding;
  }
  Finding& OfType(Cause cause, const Type* type) {
    Finding& finding = Of(cause, "type " + (type == nullptr ? "" : type->name()));
    finding.type = type;
    return finding;
  }
  Finding& OfSlots(Cause cause, const Backlog& backlog) {
    Finding& finding = Of(cause, NameOf(*backlog.lane->type()));
    finding.type = backlog.type;
    finding.slots = backlog.lane->type();
    return finding;
  }
  Finding& OfLoads(const std::string& resource) {
    return Of(Suggestion::LOAD_FAILING, std::string(NameWithoutKey(resource)));
  }
  Finding& OfStuck(uint64_t token) {
    return Of(Suggestion::STUCK_GRANT, fmt::format("{:020}", token));
  }

  void AddMemory() {
    Finding& finding = Of(Suggestion::MEMORY_FULL, "");
    finding.waiting = c_.waits.held.size();
    for (const auto& [name, type] : c_.types.all()) {
      if (type->Unfinished() > (finding.type == nullptr ? 0 : finding.type->Unfinished()))
        finding.type = type.get();
    }
    if (finding.type != nullptr) finding.types.insert(finding.type->name());
  }

  // For each type, the oldest of its jobs that block one.
  void AddBlockedSequences() {
    for (const auto& [name, type] : c_.types.all()) {
      const Sequences::Blocked& blocked = c_.jobs.sequences.BlockedBy(*type);
      if (blocked.empty()) continue;
      Finding& finding = OfType(Suggestion::SEQUENCE_BLOCKED, type.get());
      finding.types.insert(name);
      finding.job_id = blocked.begin()->first;
      finding.waiting = blocked.begin()->second->size();
      finding.failures = blocked.size();
    }
  }

  // For each type, the longest in which one of its jobs has the turn.
  void AddLongSequences() {
    size_t seen = 0;
    for (const Digest& name : c_.jobs.sequences.long_ones()) {
      if (++seen > kMaxSurveyedLanes) return;
      const Sequence& sequence = *c_.jobs.sequences.Find(name);
      const Job* job = c_.jobs.Find(sequence.Turn());
      // One that is queued has a cause of its own.
      if (job == nullptr || job->State() == v1::Job::QUEUED) continue;
      Finding& finding = OfType(Suggestion::SEQUENCE_BUSY, &job->type());
      if (sequence.size() - 1 <= finding.waiting) continue;
      finding.types.insert(job->type().name());
      finding.job_id = job->id();
      finding.waiting = sequence.size() - 1;
    }
  }

  void AddFailedLoads(const v1::WorkerStats& worker) {
    for (const v1::WorkerStats::Resource& resource : worker.resources()) {
      if (resource.state() != v1::WorkerStats::Resource::FAILED) continue;
      Finding& finding = OfLoads(resource.name());
      finding.types.insert(worker.types().begin(), worker.types().end());
      failed_loads_.try_emplace(resource.name(), FailedLoad{&resource, worker.name()});
      if (++finding.failures > 1) continue;
      finding.failed = &resource;
      finding.worker = worker.name();
    }
  }

  Finding& WaitBehindLoad(const std::string& resource, uint64_t waiting) {
    Finding& finding = OfLoads(resource);
    const auto found = failed_loads_.find(resource);
    if (found == failed_loads_.end()) return finding;
    FailedLoad& load = found->second;
    load.waiting += waiting;
    if (load.waiting > finding.behind_failed) {
      finding.behind_failed = load.waiting;
      finding.failed = load.resource;
      finding.worker = load.worker;
    }
    return finding;
  }

  void AddStuck(const Grant& grant) {
    Finding& finding = OfStuck(grant.token());
    finding.grant = &grant;
    for (const Permit& permit : c_.permits.Of(grant.token())) {
      Stuck& stuck = stuck_in_.try_emplace(permit.bucket.get(), Stuck{grant.token()}).first->second;
      stuck.weight += permit.weight;
      finding.pools.insert(permit.bucket->pool().name());
    }
  }

  void Add(const Backlog& backlog) {
    const Claim* claim = nullptr;
    Finding* finding = Blame(backlog, claim);
    if (finding == nullptr) return;
    Add(backlog, finding, claim);
    if (finding->cause != Suggestion::PAUSED || finding->restore_wait || backlog.type == nullptr)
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

  static void Add(const Backlog& backlog, Finding* finding, const Claim* claim) {
    finding->waiting += backlog.waiting;
    finding->startable += backlog.startable;
    finding->slots_are_busy |= SlotsAreBusy(*backlog.lane);
    if (finding->loaders == nullptr && backlog.lane->resources() != nullptr)
      finding->loaders = backlog.lane->type();
    if (backlog.type != nullptr) finding->types.insert(backlog.type->name());
    for (const Claim& each : backlog.lane->claims())
      finding->pools.insert(each.bucket->pool().name());
    if (claim == nullptr) return;
    finding->blamed[claim->bucket.get()] += backlog.waiting * claim->weight;
    // An open breaker says most about how long it will take.
    const std::pair rank(claim->bucket->tripped() && finding->cause == Suggestion::SLOW_UPSTREAM,
                         backlog.lane->tickets().size());
    if (rank > finding->longest) {
      finding->longest = rank;
      finding->claim = claim;
    }
  }

  // Null unless no worker can have the lane's resources.
  Finding* BlameLoads(const Backlog& backlog) {
    const Lane& lane = *backlog.lane;
    if (lane.resources() == nullptr) return nullptr;
    if (backlog.oversized) {
      Finding& finding = OfSlots(Suggestion::NO_ROOM, backlog);
      if (finding.largest == nullptr ||
          lane.resources()->size() > finding.largest->resources()->size())
        finding.largest = &lane;
      return &finding;
    }
    const Resource* failing = FailingEverywhere(c_, lane);
    return failing == nullptr ? nullptr : &WaitBehindLoad(failing->name, backlog.waiting);
  }

  // Null for a lane that is about to be granted.
  Finding* Blame(const Backlog& backlog, const Claim*& blamed) {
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
      Finding& finding = Of(Suggestion::PAUSED, "");
      finding.restore_wait = *resume_at - c_.now();
      return &finding;
    }
    if (type != nullptr && type->paused()) return &OfType(Suggestion::PAUSED, type);
    if (refuses({Block::kPaused})) return of_pool(Suggestion::PAUSED);
    if (type != nullptr && lane.type()->workers(lane.waits()) == 0)
      return &OfSlots(Suggestion::NO_WORKER, backlog);
    if (Finding* finding = BlameLoads(backlog)) return finding;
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
      Finding& finding = OfSlots(Suggestion::SWAPPING, backlog);
      finding.fleet = fleet;
      for (const Type* each : fleet->types) finding.types.insert(each->name());
      blamed = nullptr;
      return &finding;
    }
    // While other keys' jobs wait for slots, a higher limit for each key would start nothing.
    if (full != nullptr && blamed->keyed && short_of_slots_.contains(type)) {
      return &OfSlots(Suggestion::WORKERS_BUSY, backlog);
    }
    if (full != nullptr) return of_pool(Suggestion::POOL_FULL);
    if (refuses({Block::kRate})) return of_pool(Suggestion::RATE_LIMITED);
    return lane.HasFreeSlot() ? nullptr : &OfSlots(Suggestion::WORKERS_BUSY, backlog);
  }

  bool IsHalted(const Finding& finding) const {
    if (finding.cause == Suggestion::NO_WORKER || finding.cause == Suggestion::PAUSED) return true;
    if (finding.cause == Suggestion::LOW_DISK || finding.cause == Suggestion::NO_ROOM) return true;
    if (finding.cause == Suggestion::SEQUENCE_BLOCKED) return true;
    if (finding.claim == nullptr) return false;
    const auto stuck = stuck_in_.find(finding.claim->bucket.get());
    const uint64_t lost = stuck == stuck_in_.end() ? 0 : stuck->second.weight;
    const PoolSettings& settings = finding.claim->bucket->settings();
    return lost + finding.claim->weight > settings.limit ||
           finding.claim->weight > settings.Heaviest();
  }

  const Context& c_;
  const Fleets& fleets_;
  std::map<std::pair<size_t, std::string>, Finding> findings_;
  std::map<std::string, FailedLoad> failed_loads_;
  std::unordered_map<const Bucket*, Stuck> stuck_in_;
  std::unordered_set<const Type*> slow_;
  std::unordered_set<const Type*> short_of_slots_;
};

}  // namespace

Activity::Counts RecentAttempts(const Context& c, const Type* type) {
  return type == nullptr ? Activity::Counts() : type->tally.activity.Since(c.now() - kRecently);
}

bool IsUpstreamSlow(const Activity::Counts& recent) {
  return recent.overloaded >= 2 && recent.overloaded * 10 >= recent.ended;
}

std::vector<Finding> Diagnose(const Context& c, const std::vector<Backlog>& backlogs,
                              const Fleets& fleets, const v1::StatsResponse& stats) {
  return Diagnosis(c, backlogs, fleets, stats).Take();
}

}  // namespace weir::core

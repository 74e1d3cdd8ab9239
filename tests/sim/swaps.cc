// The checks of which jobs a worker is given, for what it has loaded. What the coordinator takes it
// to have comes from Stats.
#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/sim/batches.h"
#include "tests/sim/capacity.h"
#include "tests/sim/checker.h"

namespace weir::sim {
namespace {

// One in 20 grants goes to the oldest job, and a lower priority has a turn of its own.
constexpr uint32_t kMostOvertaken = 2;
// A worker need only consider loading for the first few jobs.
constexpr int kMostLookedAt = 4;

const v1::WorkerStats& WorkerIn(const Said& stats, const std::string& name) {
  const auto& workers = As<v1::StatsResponse>(stats)->workers();
  const auto found = std::ranges::find(workers, name, &v1::WorkerStats::name);
  return found == workers.end() ? v1::WorkerStats::default_instance() : *found;
}

bool HasLoaded(const v1::WorkerStats& worker, const std::string& name) {
  return std::ranges::any_of(worker.resources(), [&](const v1::WorkerStats::Resource& held) {
    return held.name() == name && held.state() != v1::WorkerStats::Resource::FAILED;
  });
}

// Stats shows a resource as FAILED even while the worker loads it again, for one of `running`.
v1::WorkerStats WithReloads(v1::WorkerStats worker, const std::vector<Resources>& running) {
  for (v1::WorkerStats::Resource& held : *worker.mutable_resources()) {
    const auto needs = [&](const Resources& job) {
      return std::ranges::count(job, held.name(), &Resource::name) > 0;
    };
    if (held.state() == v1::WorkerStats::Resource::FAILED && std::ranges::any_of(running, needs))
      held.set_state(v1::WorkerStats::Resource::LOADING);
  }
  return worker;
}

bool IsWarm(const v1::WorkerStats& worker, const Resources& resources) {
  return std::ranges::all_of(resources,
                             [&](const Resource& each) { return HasLoaded(worker, each.name); });
}

bool SwapsTo(const v1::WorkerStats& worker, const Resources& resources) {
  return std::ranges::is_permutation(worker.swapping_to(), resources, {}, {}, &Resource::name);
}

// Whether it may have to unload something.
bool LacksRoom(const v1::WorkerStats& worker, const Resources& resources) {
  uint64_t size = worker.capacity_used();
  for (const Resource& each : resources) size += HasLoaded(worker, each.name) ? 0 : each.size;
  return worker.capacity() > 0
             ? size > worker.capacity()
             : std::ranges::any_of(worker.resources(), [&](const auto& held) {
                 return HasLoaded(worker, held.name()) &&
                        std::ranges::count(resources, held.name(), &Resource::name) == 0;
               });
}

}  // namespace

bool Checker::MustStartOn(const JobBook::Job& job, const std::string& instance, Time time) const {
  const Resources resources = terms_.ResourcesOf(job.spec);
  if (resources.empty()) return true;
  const Peer& peer = peers_.at(instance);
  const v1::WorkerStats& worker = WorkerIn(last_stats_, instance);
  if (!MustFit(peer.offer.hello.capacity(), resources, permits_.ResourcesOn(instance)) ||
      loads_.IsBarred(instance, resources, time) ||
      (!worker.swapping_to().empty() && !permits_.TokensOf(instance).empty())) {
    return false;
  }
  if (IsWarm(worker, resources)) return true;
  const auto may_be_ahead = [&](uint64_t id) {
    const JobBook::Job& other = jobs_.all().at(id);
    return other.state == v1::Job::QUEUED && other.priority >= job.priority;
  };
  if (std::ranges::count_if(jobs_.unfinished(), may_be_ahead) > kMostLookedAt) return false;
  // It may wait for a worker that has them, for as long as they would take to load. That counts
  // from the round that found it ready, and a new config starts it again.
  const auto since =
      round_times_.lower_bound(std::max(job.ready_by + longest_gather_, configured_at_));
  const bool has_waited = terms_.ClaimsOf(job.spec, job.redirect).empty() &&
                          since != round_times_.end() &&
                          *since + std::ssize(resources) * loads_.longest_load() <= time;
  return peer.stale_tokens.empty() && (has_waited || !IsServedElsewhere(resources, instance));
}

bool Checker::IsServedElsewhere(const Resources& resources, const std::string& instance) const {
  return std::ranges::any_of(std::array{&earlier_stats_, &last_stats_}, [&](const Said* said) {
    const auto* stats = As<v1::StatsResponse>(*said);
    return stats == nullptr || std::ranges::any_of(stats->workers(), [&](const auto& other) {
             return other.name() != instance &&
                    (IsWarm(other, resources) || SwapsTo(other, resources));
           });
  });
}

bool Checker::IsReadyFor(uint64_t id, const std::string& instance) const {
  const JobBook::Job& job = jobs_.all().at(id);
  const Peer& peer = peers_.at(instance);
  const Resources resources = terms_.ResourcesOf(job.spec);
  return job.state == v1::Job::QUEUED && job.ready_by < terms_.now && !jobs_.touched.contains(id) &&
         !job.alone && !resources.empty() && IsReady(job, terms_.now) &&
         terms_.ClaimsOf(job.spec, job.redirect).empty() &&
         std::ranges::count(peer.offer.hello.types(), job.spec.type()) > 0 &&
         !IsHeldBack(instance, job.spec.type()) && peer.stale_tokens.empty() &&
         MustFit(peer.offer.hello.capacity(), resources, {}) &&
         !loads_.IsBarred(instance, resources, terms_.now);
}

void Checker::NoteWanted() {
  const std::map<Want, Time> before = std::exchange(wanted_since_, {});
  for (const uint64_t id : jobs_.unfinished()) {
    const JobBook::Job& job = jobs_.all().at(id);
    if (job.state != v1::Job::QUEUED) continue;
    const Want want = WantOf(job);
    const Time known = before.contains(want) ? before.at(want) : kNever;
    Time& since = wanted_since_.try_emplace(want, known).first->second;
    since = std::min(since, job.entered_at);
  }
}

// Whether its resources may have been wanted for as long as a lower priority has to wait. The turn
// is theirs, and goes to the best job that has them, however new that is.
bool Checker::MayHaveItsTurn(const JobBook::Job& job) const {
  const auto since = wanted_since_.find(WantOf(job));
  return since != wanted_since_.end() && since->second + 10 * least_swap_after_ <= terms_.now;
}

void Checker::CheckOrder(const v1::Grant& grant, Peer& peer, const std::set<uint64_t>& granted) {
  const JobBook::Job& job = jobs_.all().at(JobsIn(grant)[0]->job_id());
  const Resources resources = terms_.ResourcesOf(job.spec);
  if (resources.empty()) return;
  const bool is_known =
      As<v1::StatsResponse>(earlier_stats_) != nullptr && peer.changed_at != terms_.now;
  const std::string& instance = peer.offer.hello.instance();
  const v1::WorkerStats before =
      is_known ? WithReloads(WorkerIn(earlier_stats_, instance), permits_.ResourcesOn(instance))
               : v1::WorkerStats();
  const bool cold = is_known && !IsWarm(before, resources);
  world_.Count(cold ? "cold grants" : "other grants with resources");
  if (!job.alone && As<v1::StatsResponse>(earlier_stats_) != nullptr)
    CheckPriority(grant, peer, granted);
  if (cold && !job.alone && before.swapping_to().empty()) CheckSwap(job, peer, granted);

  const v1::TypeConfig& type = terms_.TypeOf(job.spec);
  const Duration swap_after = type.has_swap_after() ? FromProto(type.swap_after()) : 10s;
  // A load beside running jobs, as of an adapter, need not put the next swap off.
  const bool keeps = cold && permits_.TokensOf(instance).empty();
  peer.swap_after = keeps ? swap_after : std::min(peer.swap_after, swap_after);
  if (keeps) peer.loaded_at = terms_.now;
  if (!is_known || cold) peer.changed_at = terms_.now;
}

void Checker::CheckPriority(const v1::Grant& grant, const Peer& peer,
                            const std::set<uint64_t>& granted) {
  const std::string& instance = peer.offer.hello.instance();
  const auto priority_of = [this](const v1::Grant* each) {
    return jobs_.all().at(each->job_id()).priority;
  };
  const uint64_t lower_id = std::ranges::max(JobsIn(grant), {}, priority_of)->job_id();
  const JobBook::Job& lower = jobs_.all().at(lower_id);
  if (MayHaveItsTurn(lower)) return world_.Count("turns of a lower priority");
  for (const uint64_t id : jobs_.unfinished()) {
    const JobBook::Job& job = jobs_.all().at(id);
    if (job.priority <= lower.priority || granted.contains(id) || !IsReadyFor(id, instance) ||
        IsServedElsewhere(terms_.ResourcesOf(job.spec), instance)) {
      continue;
    }
    Require(++overtaken_[id] <= kMostOvertaken, Rule::kNoLeakOrIdle,
            "job {} waits behind job {}, of a lower priority", id, lower_id);
  }
}

// The worker is to swap to `cold`.
void Checker::CheckSwap(const JobBook::Job& cold, const Peer& peer,
                        const std::set<uint64_t>& granted) const {
  const std::string& instance = peer.offer.hello.instance();
  const v1::WorkerStats before =
      WithReloads(WorkerIn(earlier_stats_, instance), permits_.ResourcesOn(instance));
  // One that has claims may have reserved them, and then goes first.
  if (terms_.now >= peer.loaded_at + peer.swap_after || MayHaveItsTurn(cold) ||
      !terms_.ClaimsOf(cold.spec, cold.redirect).empty() ||
      !LacksRoom(before, terms_.ResourcesOf(cold.spec))) {
    return;
  }
  for (const uint64_t id : jobs_.unfinished()) {
    const JobBook::Job& job = jobs_.all().at(id);
    if (job.priority < cold.priority || granted.contains(id) || !IsReadyFor(id, instance)) continue;
    const Resources resources = terms_.ResourcesOf(job.spec);
    Require(!IsWarm(before, resources) ||
                !MustFit(before.capacity(), resources, permits_.ResourcesOn(instance)),
            Rule::kNoLeakOrIdle, "{} swaps before swap_after, while job {} is warm on it", instance,
            id);
  }
}

// Of those that began in this round. Each is for the best job that has those resources.
void Checker::CheckDrains() const {
  if (!has_resources_ || As<v1::StatsResponse>(earlier_stats_) == nullptr) return;
  for (const auto& [instance, peer] : peers_) {
    const v1::WorkerStats& worker = WorkerIn(last_stats_, instance);
    if (worker.swapping_to().empty() || !WorkerIn(earlier_stats_, instance).swapping_to().empty())
      continue;
    world_.Count("drains for a swap");
    const JobBook::Job* best = nullptr;
    bool has_turn = false;
    for (const uint64_t id : jobs_.unfinished()) {
      const JobBook::Job& job = jobs_.all().at(id);
      if (job.state != v1::Job::QUEUED || !SwapsTo(worker, terms_.ResourcesOf(job.spec))) continue;
      has_turn |= MayHaveItsTurn(job);
      if (best == nullptr || job.priority > best->priority) best = &job;
    }
    Require(best != nullptr, Rule::kNoLeakOrIdle, "{} drains for resources that no job needs",
            instance);
    if (!has_turn && peer.changed_at != terms_.now) CheckSwap(*best, peer, {});
  }
}

}  // namespace weir::sim

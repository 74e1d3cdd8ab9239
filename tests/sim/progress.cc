// The checks that nothing waits without a reason.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "common/limits.h"
#include "tests/sim/checker.h"

namespace weir::sim {

void Checker::CheckTimers(Time time) const {
  for (const auto& [token, grant] : permits_.grants()) {
    Require(grant.due > time, Rule::kNoLeakOrIdle, "token {} outlasts its timeout or linger",
            token);
    Require(grant.instance.empty() || peers_.at(grant.instance).renewed_at + longest_lease_ > time,
            Rule::kNoLeakOrIdle, "token {} outlasts the lease of {}", token, grant.instance);
  }
}

void Checker::CheckNothingIdles(Time time, const Round& next) {
  // Whether a reservation holds each of the last round's suspects back.
  std::map<uint64_t, bool> reserved;
  for (size_t i = 0; i < suspects_.size(); ++i) {
    const auto* why = As<v1::ExplainResponse>(next.answers.at(1 + asked_.size() + i));
    reserved[suspects_[i]] =
        why != nullptr && std::ranges::any_of(why->reasons(), [](const std::string& reason) {
          return reason.find("is reserved for") != std::string::npos;
        });
  }
  suspects_.clear();

  // A worker of such a type may be kept from other jobs, to become idle.
  std::set<std::string> want_idle_worker;
  for (const uint64_t id : jobs_.unfinished()) {
    const JobBook::Job& job = jobs_.all().at(id);
    if (job.alone && job.state == v1::Job::QUEUED && job.start_at <= time)
      want_idle_worker.insert(job.spec.type());
  }

  // By type, the workers that have a free slot for a first attempt, for a job that has failed
  // before, and for one that runs alone.
  std::array<std::map<std::string_view, std::vector<std::string>>, 3> served;
  for (const auto& [instance, peer] : peers_) {
    if (!HasFreeSlot(peer)) continue;
    const auto& types = peer.offer.hello.types();
    const bool idle = permits_.TokensOf(instance).empty() && peer.stale_tokens.empty();
    const bool may_be_kept = std::ranges::find_first_of(types, want_idle_worker) != types.end();
    for (const std::string& type : types) {
      const bool held_back = IsHeldBack(instance, type);
      if (!may_be_kept && (!held_back || !IsBenched(instance, type)))
        served[0][type].push_back(instance);
      if (!may_be_kept && !held_back) served[1][type].push_back(instance);
      if (idle && !held_back) served[2][type].push_back(instance);
    }
    if (!peer.offer.permit) continue;
    const Claims claims = Terms::ClaimsOf(*peer.offer.permit);
    Require(!SurelyFits(claims, time) || HasRival(claims), Rule::kNoLeakOrIdle,
            "holder {} could have its permits, but waits", instance);
  }

  for (const uint64_t id : jobs_.unfinished()) {
    const JobBook::Job& job = jobs_.all().at(id);
    if (job.state != v1::Job::QUEUED || jobs_.touched.contains(id) || !IsReady(job, time)) continue;
    const auto& workers = served[job.alone ? 2 : std::min(job.failures, 1U)][job.spec.type()];
    if (std::ranges::none_of(
            workers, [&](const std::string& instance) { return MustStartOn(job, instance, time); }))
      continue;
    const Claims claims = terms_.ClaimsOf(job.spec, job.redirect);
    if (!SurelyFits(claims, time)) continue;
    const auto explained = reserved.find(id);
    Require(HasRival(claims) && (explained == reserved.end() || explained->second),
            Rule::kNoLeakOrIdle, "job {} could run, but waits", id);
    suspects_.push_back(id);
    if (explained != reserved.end()) world_.Count("waits for a reservation");
  }
}

bool Checker::IsReady(const JobBook::Job& job, Time time) const {
  // A restart may have come before the checker saw its backoff.
  const Time ready_by = std::max(job.ready_by, configured_at_);
  return job.start_at <= time && (longest_gather_ == 0s || ready_by + longest_gather_ <= time) &&
         !terms_.paused.contains(job.spec.type()) && !permits_.IsKeyHeld(job.key);
}

bool Checker::IsHeldBack(const std::string& instance, const std::string& type) const {
  const auto fails = [&](const std::string& worker) {
    return permits_.StreakOf(worker, type).failures >= kFailuresToSuspect;
  };
  return fails(instance) && std::ranges::any_of(peers_, [&](const auto& entry) {
           const Peer& other = entry.second;
           return other.stream != 0 && !other.draining && !fails(entry.first) &&
                  std::ranges::count(other.offer.hello.types(), type) > 0;
         });
}

bool Checker::IsBenched(const std::string& instance, const std::string& type) const {
  const auto stats = std::ranges::find(stats_->workers(), instance, &v1::WorkerStats::name);
  return stats != stats_->workers().end() && std::ranges::count(stats->benched_types(), type) > 0;
}

void Checker::CheckBenched() const {
  for (const v1::WorkerStats& worker : stats_->workers()) {
    for (const std::string& type : worker.benched_types()) {
      world_.Count("rounds with a benched worker");
      Require(IsHeldBack(worker.name(), type) &&
                  permits_.StreakOf(worker.name(), type).successes_elsewhere >= kFailuresToSuspect,
              Rule::kNoLeakOrIdle, "{} is benched, but others have not finished what it failed",
              worker.name());
    }
  }
}

bool Checker::SurelyFits(const Claims& claims, Time time) const {
  return std::ranges::all_of(claims, [&](const Claim& claim) {
    const auto stats = std::ranges::find(stats_->pools(), claim.pool, &v1::PoolStats::name);
    return permits_.SurelyHasRoom(claim, *stats, time);
  });
}

// Whether anything besides the asker waits for one of these pools, and so might have reserved it.
bool Checker::HasRival(const Claims& claims) const {
  const auto competes = [&](const Claims& others) {
    return std::ranges::find_first_of(claims, others, {}, &Claim::pool, &Claim::pool) !=
           claims.end();
  };
  const auto jobs = std::ranges::count_if(jobs_.unfinished(), [&](uint64_t id) {
    const JobBook::Job& job = jobs_.all().at(id);
    return job.state == v1::Job::QUEUED && competes(terms_.ClaimsOf(job.spec, job.redirect));
  });
  const auto holders = std::ranges::count_if(peers_, [&](const auto& entry) {
    const Peer& peer = entry.second;
    return peer.offer.permit && HasFreeSlot(peer) && competes(Terms::ClaimsOf(*peer.offer.permit));
  });
  return jobs + holders > 1;
}

}  // namespace weir::sim

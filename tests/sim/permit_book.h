// The checker's own account of grants, of who holds them, and of the work that is really running.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/sim/evidence.h"
#include "tests/sim/job_book.h"
#include "tests/sim/load_book.h"
#include "tests/sim/terms.h"

namespace weir::sim {

class PermitBook {
 public:
  struct Grant {
    bool Covers(uint64_t job) const { return std::ranges::count(jobs, job) > 0; }
    bool IsRunning() const { return !stopped && !instance.empty(); }

    std::vector<uint64_t> jobs;  // None for a holder.
    std::set<uint64_t> dropped;  // Those of a batch that were cancelled, while the rest go on.
    std::vector<Claims> claims_of_jobs;
    std::vector<std::string> keys;
    bool mixed = false;
    Resources resources;
    bool loading = false;   // Then its timeout is for that.
    bool reported = false;  // A report has changed that, so it will not begin to load again.
    std::string instance;   // Empty while it lingers.
    Claims claims;
    Time timeout_at = kNever;
    Time due = kNever;  // When it times out, or when its next permit stops lingering.
    std::optional<v1::Attempt::Ending> stopped;
    Time released_at;
    bool alone = false;
  };

  // One worker's failures at one type since its last success, and others' successes meanwhile.
  struct Streak {
    uint32_t failures = 0;
    uint32_t successes_elsewhere = 0;
  };

  // `round` is whichever is being checked.
  PermitBook(const Terms& terms, const Round& round, JobBook& jobs, LoadBook& loads)
      : terms_(terms), round_(round), jobs_(jobs), loads_(loads) {}

  // The truth, as it happens. Work is `complete` if nothing cut it short.
  void WorkStarted(uint64_t token);
  void WorkEnded(uint64_t token, Time now, bool complete);

  // `permit` is what the grant's worker asked for, if that is a holder.
  void Add(const v1::Grant& granted, const v1::Hello& worker, const v1::PermitSpec* permit);
  // Gives a grant back on its worker's word, or because its worker is gone.
  void Release(uint64_t token, const v1::Ack& ack);
  void ReleaseUndelivered(uint64_t token);
  void Cancel(uint64_t job);
  void Stop(uint64_t token, v1::Attempt::Ending reason);
  // Returns the worker that still has the grant's work, if any.
  std::string Force(uint64_t token) { return grants_.extract(token).mapped().instance; }
  // Call it after the worker has said what it has loaded.
  void FollowLoads(const std::string& instance);
  void FireTimers();

  // Each is called once the new terms are in force.
  void Reconfigure(const v1::Config& old);
  void ForgetRate(const std::string& pool) { earned_at_.erase(pool); }
  void Restart();

  void Compare(const v1::StatsResponse& stats) const;

  const std::map<uint64_t, Grant>& grants() const { return grants_; }
  std::set<uint64_t> TokensOf(const std::string& instance) const;
  std::vector<Resources> ResourcesOn(const std::string& instance) const;
  // Of any grant ever made.
  std::vector<uint64_t> JobsOf(uint64_t token) const {
    return jobs_of_.contains(token) ? jobs_of_.at(token) : std::vector<uint64_t>();
  }
  uint64_t last_token() const { return jobs_of_.empty() ? 0 : jobs_of_.rbegin()->first; }
  Streak StreakOf(const std::string& instance, const std::string& type) const;
  void ForgetFailures(const std::string& instance);
  bool IsKeyHeld(const std::string& key) const;
  // False also where a rate, a breaker or an adaptive limit leaves it in doubt.
  bool SurelyHasRoom(const Claim& claim, const v1::PoolStats& stats, Time time) const;

 private:
  struct Work {
    Time ended_at = kNever;
    bool complete = false;
  };

  void StartJobs(const v1::Grant& granted, const v1::Hello& worker, Grant& grant);
  void StartTimeout(Grant& grant);
  void Take(const Claim& claim, uint64_t token, bool batch);
  void Pay(const Claim& claim, int64_t weight);
  void Settle(const Grant& grant, const v1::Ack& ack);
  void EndAttemptOf(const Grant& grant, uint64_t job, const v1::Ack& ack);
  void EndAttempt(Grant& grant, const v1::Ack& ack);
  void Linger(uint64_t token);
  uint32_t Used(const Claim& claim, bool count_doubtful) const;

  const Terms& terms_;
  const Round& round_;
  JobBook& jobs_;
  LoadBook& loads_;
  std::map<uint64_t, Grant> grants_;
  std::map<uint64_t, std::vector<uint64_t>> jobs_of_;
  std::map<uint64_t, Work> work_;
  std::set<uint64_t> released_;
  std::map<std::string, std::map<std::string, Streak>> streaks_;  // By type and instance.

  // By pool and key: when the weight granted so far would have been earned at the pool's rate, at
  // the earliest and at the latest. They differ only after a change of that rate.
  std::map<std::string, std::map<std::string, Time>> earned_at_;
  std::map<std::pair<std::string, std::string>, Time> earned_by_;
  // By pool.
  std::map<std::string, Time> overloaded_at_;
};

}  // namespace weir::sim

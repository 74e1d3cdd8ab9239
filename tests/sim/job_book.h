// The checker's own account of every job that was ever acknowledged.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tests/sim/evidence.h"
#include "tests/sim/terms.h"

namespace weir::sim {

class JobBook {
 public:
  struct Job {
    v1::JobSpec spec;
    std::string key;                         // With its type. Without keys, the job's alone.
    int32_t priority = 0;                    // A duplicate may raise it.
    v1::Job::State state = v1::Job::QUEUED;  // Stands for SCHEDULED too.
    uint32_t attempts = 0;
    uint32_t failures = 0;
    uint32_t overloads = 0;
    Time expires_at = kNever;  // Until an attempt has counted.
    Time start_at;             // As Get last gave it.
    Time entered_at;
    Time ready_by;  // It has been ready to run since then, at the latest.
    Time finished_at;
    std::string result;
    uint64_t superseded_by = 0;
    bool version_counts = true;
    v1::Redirect redirect;
    std::optional<Duration> time_left;  // With a redirect.
    bool alone = false;
    bool was_mixed = false;  // It has been in a batch of several tenants.
    bool last_lost = false;  // The last attempt that left an error was lost.
  };

  // `round` is whichever is being checked.
  JobBook(const Terms& terms, const Round& round) : terms_(terms), round_(round) {}

  // Each checks that the answer is one that the manual allows, and enters it. In answers.cc.
  void Submit(const v1::JobSpec& spec, const v1::Answer& answer);
  void Retry(uint64_t source, const v1::Answer& answer);

  const Job& Start(const v1::Grant& grant, bool mixed);
  // `may_yet_load` is for a failed load, if another worker could do better.
  void EndAttempt(uint64_t id, const v1::Ack& ack, Duration time_left, bool may_yet_load);
  // For an ending that is not held against the job.
  void Excuse(uint64_t id, const v1::Ack& ack);
  uint32_t MaxAttemptsOf(uint64_t id) const;
  void RunAloneNext(uint64_t id);
  void CancelIfWaiting(uint64_t id);
  void Expire();
  void NotReadyBefore(uint64_t id, Time time) {
    jobs_.at(id).ready_by = std::max(jobs_.at(id).ready_by, time);
  }

  void Wait(core::CallId call, uint64_t id);
  void StopWaiting(core::CallId call) { waiters_.erase(call); }
  void Restart() { waiters_.clear(); }

  // Hold the coordinator's word against the book.
  void Compare(uint64_t id, const Said& got, Duration wall_ahead);
  void Compare(const v1::StatsResponse& stats) const;
  void CheckWaitersStillWait() const;

  const std::map<uint64_t, Job>& all() const { return jobs_; }
  const std::set<uint64_t>& unfinished() const { return unfinished_; }

  // Jobs that may have changed since they were last compared.
  std::set<uint64_t> touched;

 private:
  struct Key {
    uint64_t waiting = 0;
    uint64_t running = 0;
    uint64_t newest = 0;
    std::string memo;
    Time memo_at;
  };

  void Finish(uint64_t id, v1::Job::State state);
  void Requeue(uint64_t id);
  // Adds the Ack's claim and resource. Returns whether the job can have them.
  bool AddNeeds(Job& job, const v1::Ack& ack);
  bool MayBeSwept(const Job& job) const;

  // In answers.cc.
  void Enter(uint64_t id, const v1::JobSpec& spec, const std::string& name);
  void Join(const v1::JobSpec& spec, const Key& key, uint64_t id);
  void CheckRefusal(const v1::JobSpec& spec, const v1::Answer& answer) const;
  void CheckSkip(const v1::JobSpec& spec, const Key& key, const v1::Answer& answer) const;
  bool IsTooHeavy(const v1::JobSpec& spec) const;
  bool IsFull(const v1::JobSpec& spec) const;
  Time ExpiryOf(const v1::JobSpec& spec) const;

  const Terms& terms_;
  const Round& round_;
  std::map<uint64_t, Job> jobs_;
  std::set<uint64_t> unfinished_;
  std::map<std::string, Key> keys_;
  std::map<std::string, Time> accepted_at_;  // By cooldown key.
  std::map<core::CallId, uint64_t> waiters_;
};

}  // namespace weir::sim

#pragma once

#include <vector>

#include "tests/sim/evidence.h"

namespace weir::sim {

// What a checker is told. It shares no code with the core and reads no stored record.
//
// A round of its own for its questions would hide a coordinator that forgets to wake up. So they go
// at the front of the next round, and a round's timers and grants are checked then.
//
// Anything here may throw a Violation.
class Observer {
 public:
  virtual ~Observer() = default;

  // What to ask of Jobs.Watch, each time that the coordinator starts.
  virtual std::optional<core::Command> Watch() const { return std::nullopt; }
  // For the round that is about to run.
  virtual std::vector<Request> Questions(bool starting) = 0;
  // What became of that round.
  virtual void Committed(Round round) = 0;
  // If so, a round may have several steps, and it is shown only the last.
  virtual bool AllowsEarlyGrants() const { return false; }
  // As they happen.
  virtual void Asked(const core::Command& /*command*/, const std::vector<v1::JobSpec>& /*jobs*/) {}
  virtual void Heard(core::CallId /*to*/, const Said& /*said*/) {}
  // A `deposed` leader knows nothing of what the next one has answered.
  virtual void GrantedEarly(const v1::Grant& /*grant*/, bool /*deposed*/) {}

  // The truth, as it happens. Work is `complete` if nothing cut it short.
  virtual void WorkStarted(uint64_t token) = 0;
  virtual void WorkEnded(uint64_t token, bool complete) = 0;
  virtual void WorkerDied(uint64_t /*token*/) {}

  virtual uint64_t last_token() const = 0;
  virtual bool IsDrained() const = 0;
  // For when every job has ended and every worker has left.
  virtual void CheckNothingIsLeft() const = 0;
};

// The part of that which stats can show.
inline void CheckStatsAtRest(const v1::StatsResponse& stats) {
  for (const v1::PoolStats& pool : stats.pools()) {
    Require(pool.used() + pool.queued() + pool.keys() == 0, Rule::kNoLeakOrIdle,
            "a pool is not at rest: {}", pool.ShortDebugString());
  }
  Require(stats.workers().empty(), Rule::kBounded, "a worker that has gone is still listed");
}

}  // namespace weir::sim

#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>

#include "common/clock.h"
#include "common/limits.h"

namespace weir::core {

// What one pool or type has done in the last hour. It changes only when something happens, so it
// needs no timer. No decision about a job depends on it.
class Activity {
 public:
  static constexpr Duration kStep = std::chrono::seconds(10);
  static constexpr Duration kSpan = kHistorySpan;

  enum class Result : uint8_t { kSucceeded, kOverloaded, kOther };

  struct Counts {
    Counts& operator+=(const Counts& other);

    uint64_t grants = 0;
    double waited_seconds = 0;
    uint64_t ended = 0;
    uint64_t succeeded = 0;
    uint64_t overloaded = 0;  // Or timed out.
  };
  struct Step : Counts {
    Time start;
    uint32_t limit = 0;
  };

  static Time StepOf(Time time) { return time - time.time_since_epoch() % kStep; }

  // `alone` says that nothing else was running.
  void OnGrant(Time now, Duration waited, bool alone);
  void OnEnd(Time now, Result result);
  void SetLimit(Time now, uint32_t limit);

  Counts Since(Time start) const;
  // Attempts ended a second: over the last minute, or as much longer as it takes to see a few.
  // Time when there was nothing to do is left out.
  double Pace(Time now) const;

  // Those in which something happened, oldest first, and the limit before them.
  const std::deque<Step>& steps() const { return steps_; }
  uint32_t first_limit() const { return first_limit_; }

  // Since the coordinator started, by the number of the Attempt.Ending.
  std::array<uint64_t, 16> attempts{};

 private:
  Step& StepAt(Time now);

  std::deque<Step> steps_;
  uint32_t first_limit_ = 0;
  uint32_t limit_ = 0;
  Time last_event_;
  Time busy_since_ = kNever;  // Until its first grant.
  uint64_t ended_while_busy_ = 0;
};

}  // namespace weir::core

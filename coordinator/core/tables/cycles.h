#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/functional/function_ref.h"

namespace weir::core {

class Budget;
class Job;
class Wait;
class Waits;

// Finds jobs that wait for themselves. A link is made at once, and if it could close a cycle, its
// wait becomes a *suspect*. A depth-first search then goes up from the suspects, in steps.
//
// One *pass* takes all the suspects that there are, and visits no wait twice. So a parent with many
// jobs above it costs one walk, and not one for each child.
class Cycles {
 public:
  // What each Wait keeps for the search.
  struct Marks {
    uint64_t suspected = 0;   // Rises with each suspicion.
    uint64_t listed_for = 0;  // The last pass that it was a suspect for,
    uint64_t cleared_in = 0;  // and the last that found no cycle above it.
    size_t depth = 0;         // Its place in the path, if it is there.
  };

  explicit Cycles(const Waits& waits) : waits_(waits) {}

  // Call it for each link to an unfinished job.
  void OnLink(Wait& wait, const Job& child);
  void Suspect(Wait& wait);
  // Call it for each open wait that ends.
  void OnEnd(const Wait& wait);

  bool HasWork() const { return !path_.empty() || !suspects_.empty(); }
  // Returns the jobs of a cycle, each of which waits for the next, or none if the budget or the
  // work has run out. The first closed the cycle, and the caller must end its wait. A job's
  // follow-up waits for it too, and `follow_up_of` gives that, or 0. So do those behind it in its
  // sequence, which its follow-up is one of.
  std::vector<uint64_t> Search(Budget& budget, absl::FunctionRef<uint64_t(uint64_t)> follow_up_of);

 private:
  struct Level {
    Wait* wait = nullptr;
    uint64_t child = 0;      // Its job, and then each that is behind that job.
    uint64_t next_link = 0;  // Among those that lead to `child`.
    uint64_t place = 0;      // Of `child`, if that is behind it in a sequence.
  };

  bool MayLeadToWait(const Job& job) const;
  bool IsWaitedFor(const Job& job) const;
  Level NextBehind(const Level& level, absl::FunctionRef<uint64_t(uint64_t)> follow_up_of) const;
  bool IsOnPath(const Wait& wait) const;
  void Enter(Wait* wait);
  std::vector<uint64_t> CycleFrom(size_t depth) const;

  const Waits& waits_;
  std::deque<uint64_t> suspects_;  // By job.
  size_t left_in_pass_ = 0;        // Of those, from the front.
  uint64_t pass_ = 0;
  uint64_t suspicions_ = 0;
  std::deque<Level> path_;  // Each waits for the one before.
};

}  // namespace weir::core

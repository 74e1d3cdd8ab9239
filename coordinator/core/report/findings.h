// Puts each waiting job down to one cause.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "coordinator/core/report/backlog.h"
#include "coordinator/core/report/fleets.h"

namespace weir::core {

// One cause, for one type, pool, worker or stuck grant.
struct Finding {
  v1::Suggestion::Cause cause{};
  // Whichever of these it is about.
  const Type* type = nullptr;
  const TypeSlots* slots = nullptr;  // If its workers are to blame.
  const Grant* grant = nullptr;
  const Claim* claim = nullptr;   // That of its longest lane, if a claim is to blame.
  const Lane* largest = nullptr;  // For NO_ROOM.
  const Fleet* fleet = nullptr;   // For SWAPPING.
  uint64_t job_id = 0;            // The one that holds up a sequence.
  // For LOAD_FAILING: the failure that most jobs wait behind.
  const v1::WorkerStats::Resource* failed = nullptr;
  size_t failures = 0;  // How many such there are, or how many sequences are blocked.
  std::string worker;
  uint32_t stale = 0;                    // Its slots that are.
  std::optional<Duration> restore_wait;  // What is left of it.

  uint64_t waiting = 0;
  uint64_t startable = 0;
  bool slots_are_busy = false;
  bool warming_up = false;  // See AreWarmingUp.
  bool halted = false;      // Its jobs can't start until somebody acts.

  std::pair<bool, size_t>
      longest;  // Of `claim`: whether its breaker is open, and its lane's tickets.
  std::unordered_map<const Bucket*, uint64_t> blamed;  // With the weight that waits for each.
  const TypeSlots* loaders = nullptr;                  // Of its oldest lane that has resources.
  uint64_t behind_failed = 0;
  std::set<std::string_view> pools;
  std::set<std::string_view> types;
};

// Those of the last 5 minutes.
Activity::Counts RecentAttempts(const Context& c, const Type* type);
bool IsUpstreamSlow(const Activity::Counts& recent);

// At most kMaxShown, the most pressing first. `stats` must have its workers and its stuck grants,
// which the findings refer to.
std::vector<Finding> Diagnose(const Context& c, const std::vector<Backlog>& backlogs,
                              const Fleets& fleets, const v1::StatsResponse& stats);

}  // namespace weir::core

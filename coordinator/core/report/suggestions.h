// Puts each ticket down to one cause, and says what is wrong and how long it will take.
#pragma once

#include <string>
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
  // For LOAD_FAILING: the failure that most jobs wait behind, and how many there are.
  const v1::WorkerStats::Resource* failed = nullptr;
  size_t failures = 0;
  std::string worker;
  uint32_t stale = 0;                    // Its slots that are.
  std::optional<Duration> restore_wait;  // What is left of it.

  uint64_t waiting = 0;
  uint64_t startable = 0;
  bool slots_are_busy = false;
  bool warming_up = false;  // See AreWarmingUp.
};

// Says what to do about a finding. That takes knowing the commands, which reports don't.
using Remedy = absl::FunctionRef<std::string(const Finding&)>;

// The response must have its workers and its stuck grants already.
void Suggest(const Context& c, const std::vector<Backlog>& backlogs, const Fleets& fleets,
             Remedy remedy, v1::StatsResponse& response);

}  // namespace weir::core

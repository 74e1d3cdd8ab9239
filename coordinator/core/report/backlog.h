// What the tickets are waiting for, worked out lane by lane when somebody asks.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

// A lane with tickets.
struct Backlog {
  // It waits only for slots, or for permits that others will give back.
  bool Contends() const;

  const Lane* lane = nullptr;
  const Type* type = nullptr;  // Null for holders.
  // Its tickets, and its share of those in the lanes that the survey left out.
  uint64_t waiting = 0;
  Duration oldest_wait{};
  // Why each claim refuses its best ticket.
  absl::InlinedVector<Block, 2> blocks;
  // How many grants its own tickets could get if there were slots, after those in the type's older
  // lanes.
  uint64_t startable = 0;
  bool oversized = false;  // It has workers, and its resources are over the capacity of each.
};

// Oldest first. Of more than kMaxSurveyedLanes it takes a sample, which has the oldest of every
// route. Call it when every grant that can be made has been.
std::vector<Backlog> Survey(const Context& c);

// "type embed", or "type embed for tenant acme" if those are the tenant's own workers.
std::string NameOf(const TypeSlots& slots);

}  // namespace weir::core

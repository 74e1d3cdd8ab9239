#pragma once

#include <cstdint>
#include <tuple>

namespace weir::core {

// Something that waits for permits: a job, or a holder's request. Its lane has its claims and its
// tenant.
struct Ticket {
  // Its place among its tenant's tickets of the same priority.
  uint64_t Place() const { return ahead ? id : id | uint64_t{1} << 63; }

  uint64_t id = 0;  // Never 0. Ids rise with time, so this is also its age.
  int32_t priority = 0;
  bool ahead = false;  // It carries on work that has begun.
};

// A place in the order of grants: by priority, then by tenants' turns, then by age.
struct Rank {
  bool operator<(const Rank& other) const {
    return std::tie(other.priority, turn, id) < std::tie(priority, other.turn, other.id);
  }

  int32_t priority = 0;
  uint64_t turn = 0;  // The number of the tenant's last grant, so the lowest has waited longest.
  uint64_t id = 0;
};

}  // namespace weir::core

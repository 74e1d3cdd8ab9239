#pragma once

#include <span>
#include <string>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/inlined_vector.h"
#include "coordinator/core/sched/bucket.h"
#include "coordinator/core/sched/fit_tree.h"
#include "coordinator/core/sched/slots.h"
#include "coordinator/core/sched/ticket.h"

namespace weir::core {

class LaneQueue;
class Route;
struct Line;
struct TenantTurn;

struct Claim {
  Handle<Bucket> bucket;
  uint32_t weight = 0;
  bool keyed = false;  // The bucket is one key's, rather than its whole pool's.
};

// The tickets that need exactly the same things, so that whatever refuses one refuses all. Its user
// owns it, and must keep it for as long as it has tickets. Only the scheduler changes it.
class Lane {
 public:
  struct Terms {
    Handle<TypeSlots> type;           // Null for holders, who bring their own slot.
    Handle<ResourceSlots> resources;  // Null if its jobs need none.
    Demand demand;                    // But for that.
    std::string tenant;
    absl::InlinedVector<Claim, 2> claims;  // Each of another bucket.
  };
  struct ByRank {
    bool operator()(const Ticket& a, const Ticket& b) const {
      return a.priority != b.priority ? a.priority > b.priority : a.Place() < b.Place();
    }
  };
  struct ByAge {
    bool operator()(const Ticket& a, const Ticket& b) const { return a.id < b.id; }
  };

  explicit Lane(Terms terms) : terms_(std::move(terms)) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  TypeSlots* type() const { return terms_.type.get(); }
  ResourceSlots* resources() const { return terms_.resources.get(); }
  Demand demand() const {
    Demand demand = terms_.demand;
    demand.resources = resources();
    return demand;
  }
  // Whether its tickets wait for a swap if no free worker has their resources. One that runs alone
  // waits for an idle worker instead, where anything fits.
  bool swaps() const { return resources() != nullptr && !alone(); }
  AttemptKind attempt_kind() const { return demand().attempt_kind; }
  bool waits() const { return demand().waits; }
  bool alone() const { return demand().alone; }
  const std::string& tenant() const { return terms_.tenant; }
  std::span<const Claim> claims() const { return terms_.claims; }
  bool HasFreeSlot() const { return type() == nullptr || type()->HasFreeSlot(demand()); }

  const absl::btree_set<Ticket, ByRank>& tickets() const { return by_rank_; }
  const absl::btree_set<Ticket, ByAge>& tickets_by_age() const { return by_age_; }
  // Of a lane that has tickets.
  const Ticket& Best() const { return *by_rank_.begin(); }
  const Ticket& Oldest() const { return *by_age_.begin(); }

 private:
  friend class LaneQueue;
  friend class Reservations;
  friend class Route;
  friend class Scheduler;
  friend class Wants;

  struct Share;
  using Node = FitTree<uint64_t, Lane>::Node;

  const Terms terms_;
  absl::btree_set<Ticket, ByRank> by_rank_;
  absl::btree_set<Ticket, ByAge> by_age_;

  // Where it is, while it has tickets.
  Route* route_ = nullptr;
  TenantTurn* tenant_ = nullptr;
  Line* line_ = nullptr;  // Null while it is in its route's ready queue.
  Share* share_ = nullptr;
  Node in_share_;
  Node in_queue_;
  Node in_lines_;
  Wanted* wanted_ = nullptr;
  FitTree<Rank, Lane>::Node in_wanted_;

  // How often it has been passed over since its last grant, and the last grant that was counted.
  uint32_t passed_ = 0;
  uint64_t passed_at_ = 0;
};

// A ticket, with the lane that says what it needs.
struct LaneTicket {
  Lane* lane = nullptr;
  Ticket ticket;
};

}  // namespace weir::core

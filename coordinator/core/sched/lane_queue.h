#pragma once

#include <map>
#include <utility>

#include "coordinator/core/sched/lane.h"

namespace weir::core {

// One tenant within one route.
struct TenantTurn {
  uint64_t turn = 0;    // The number of the grant that ended its last turn.
  uint32_t grants = 0;  // Since then.
  size_t lanes = 0;
};

// The lanes of a queue whose best tickets have the same tenant and priority. They share one turn,
// so a tenant gains nothing by having many.
struct Lane::Share {
  std::pair<const TenantTurn*, int32_t> tenant_and_priority;
  uint64_t turn = 0;
  FitTree<uint64_t, Lane> lanes;
  FitTree<Rank, Share>::Node node;
};

// Lanes of one route in the order of grants, each with a weight. It finds the best or the oldest
// lane that is light enough, in logarithmic time. A lane is in one queue at most, and has tickets.
class LaneQueue {
 public:
  // The lane's tenant takes the place of its turn.
  void Add(Lane& lane, uint32_t weight);
  void Remove(Lane& lane);
  // Call it when the lane's tickets have changed in number by `change`.
  void Update(Lane& lane, int change);
  // Moves the lane, and those that share its turn.
  void SetTurn(Lane& lane, uint64_t turn);

  bool empty() const { return by_age_.empty(); }
  size_t lanes() const { return lanes_; }
  size_t tickets() const { return tickets_; }
  // The queue must not be empty.
  uint32_t lightest() const { return by_age_.lightest(); }
  static uint32_t WeightOf(const Lane& lane) { return lane.in_queue_.weight(); }
  static Rank RankOf(const Lane& lane) { return lane.share_->node.key(); }

  // Each returns null if no lane fits.
  template <typename Fits = decltype(kAnyWeight)>
  Lane* Best(const Fits& fits = {}) const {
    const Lane::Share* share = by_turn_.First(fits);
    return share == nullptr ? nullptr : share->lanes.First(fits);
  }
  template <typename Fits = decltype(kAnyWeight)>
  Lane* Oldest(const Fits& fits = {}) const {
    return by_age_.First(fits);
  }

  const FitTree<uint64_t, Lane>& by_age() const { return by_age_; }

 private:
  void JoinShare(Lane& lane, uint32_t weight);
  void LeaveShare(Lane& lane);
  void List(Lane::Share& share);

  std::map<std::pair<const TenantTurn*, int32_t>, Lane::Share> shares_;
  FitTree<Rank, Lane::Share> by_turn_;
  FitTree<uint64_t, Lane> by_age_;
  size_t lanes_ = 0;
  size_t tickets_ = 0;
};

}  // namespace weir::core

#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "coordinator/core/sched/lane.h"

namespace weir::core {

class Wants;

// The lanes of one route that need one set of resources, less those that a bucket has refused.
class Wanted {
 public:
  // By priority, then those that no worker has loaded, then by age.
  using Order = std::tuple<int64_t, bool, uint64_t>;

  Wanted(Wants& owner, ResourceSlots& slots, Time now)
      : owner_(owner), slots_(slots), since_(now) {}

  // Of those with the highest priority, the one with the oldest ticket.
  Lane& Front() const { return *lanes_.First(kAnyWeight); }
  const Order& order() const { return in_order_.key(); }
  bool served() const { return std::get<bool>(order()); }
  size_t tickets() const { return tickets_; }
  // Since when it has had tickets, and since when no worker either.
  Time since() const { return since_; }
  Time unserved_since() const { return unserved_since_; }

  // Call it when it has its first worker, or has lost its last.
  void List();

 private:
  friend class Wants;

  void OnNewFront();

  Wants& owner_;
  ResourceSlots& slots_;
  FitTree<Rank, Lane> lanes_;
  size_t tickets_ = 0;
  const Time since_;
  Time unserved_since_;
  FitTree<Order, Wanted>::Node in_order_;
  FitTree<uint64_t, Wanted>::Node in_unserved_;
};

// The resources that one route's lanes wait for, in the order in which workers should swap to them.
// Each weighs its size.
class Wants {
 public:
  explicit Wants(const Time& now) : now_(now) {}

  // These ignore a lane that doesn't swap, or that is in or out already. It must have tickets.
  void Add(Lane& lane);
  void Remove(Lane& lane);
  // Call it when the lane's tickets have changed in number by `change`.
  static void Update(Lane& lane, int change);
  // Null if it is not in any.
  static const Wanted* Of(const Lane& lane) { return lane.wanted_; }

  bool empty() const { return all_.empty(); }
  const FitTree<Wanted::Order, Wanted>& in_order() const { return in_order_; }
  // By age.
  const FitTree<uint64_t, Wanted>& unserved() const { return unserved_; }

 private:
  friend class Wanted;

  const Time& now_;
  std::map<const ResourceSlots*, Wanted> all_;
  FitTree<Wanted::Order, Wanted> in_order_;
  FitTree<uint64_t, Wanted> unserved_;
};

}  // namespace weir::core

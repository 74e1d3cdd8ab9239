#pragma once

#include <optional>
#include <vector>

#include "coordinator/core/sched/lane.h"
#include "coordinator/core/sched/swaps.h"

namespace weir::core {

// Keeps permits back for tickets that smaller ones would otherwise overtake for ever.
//
// A bucket has at most one reserver, and a ticket reserves all its buckets or none. So a reserver
// never waits for another, and reservations cannot deadlock.
class Reservations {
 public:
  // `turn` is the number of the latest grant.
  Reservations(const uint64_t& turn, Swaps& swaps) : turn_(turn), swaps_(swaps) {}

  void OnGrant(const LaneTicket& granted);
  // `lacked_slot` says that its route has lately been refused for want of a worker.
  void OnRefusal(const LaneTicket& refused, bool lacked_slot);
  void Drop(uint64_t ticket);
  // Does nothing if an older ticket has reserved one of its buckets, or if it would be useless.
  void Reserve(const LaneTicket& asker);
  const std::vector<LaneTicket>& reservers() const { return reservers_; }

  // The oldest reserver that can start now. Drops the reservations that have become useless, and
  // begins a swap for one that lacks nothing else.
  std::optional<LaneTicket> FirstThatCanStart();
  // Whether one has been made or dropped since the last call.
  bool TakeChanged() { return std::exchange(changed_, false); }

 private:
  bool IsHopeless(const LaneTicket& asker);

  const uint64_t& turn_;
  Swaps& swaps_;
  std::vector<LaneTicket> reservers_;  // Oldest first.
  bool changed_ = false;
};

}  // namespace weir::core

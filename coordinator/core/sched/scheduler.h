#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "coordinator/core/sched/reservations.h"
#include "coordinator/core/sched/route.h"
#include "coordinator/core/sched/slots.h"

namespace weir::core {

// Is given tickets, and says which may start. It keeps them in lanes, and lanes in routes (see
// route.h), so that a decision looks at no ticket that is blocked.
//
// A decision takes time in proportion to the number of routes that could be granted, and to the
// logarithm of everything else. The exception is lanes that share two keys which come free in
// turns: they all move between the two lines. When Next finds nothing and has steps left, no ticket
// can start.
class Scheduler {
 public:
  explicit Scheduler(Slots& slots) : slots_(slots), swaps_(slots.caches()) {}

  void Add(Lane& lane, const Ticket& ticket);
  void Remove(Lane& lane, const Ticket& ticket);
  // For what is shown as queued in the lane's pools but has no ticket yet.
  static void CountQueued(const Lane& lane, int change);

  // Reserves the workers that must become idle for tickets that run alone. Call it before a series
  // of Next, and after such a ticket has been granted.
  void ReserveWorkers();
  // The ticket whose turn it is, among those that can have their permits and a slot now. It gives
  // up when `steps` comes to zero, and then carries on from there at the next call.
  std::optional<LaneTicket> Next(size_t& steps);
  // Says that what Next has just chosen is being granted. The caller must then Remove it.
  // `weight` is how many grants its tenant gets in a turn.
  void OnGrant(const LaneTicket& granted, uint32_t weight);

  Reservations& reservations() { return reservations_; }
  // In no particular order.
  const auto& routes() const { return routes_; }

 private:
  bool PrepareRoutes(size_t& steps);
  LaneTicket ChooseAmongRoutes();
  bool BeginSwap(const std::optional<LaneTicket>& winner, size_t& steps);
  uint64_t WorkerFor(const LaneTicket& chosen) const;
  bool AreRivals(const LaneTicket& winner, const Lane& other) const;

  Slots& slots_;
  Swaps swaps_;
  uint64_t turn_ = 2;  // Counts grants.
  Reservations reservations_{turn_, swaps_};
  std::vector<Route*> awake_;
  std::vector<Route*> alone_;       // Those of tickets that run alone.
  std::vector<Route*> contenders_;  // Those that could have had the grant being decided.
  std::vector<Route*> wanting_;     // Those that could have, with a swap.
  bool unsorted_ = false;           // Some route has run out of steps.
  std::map<Route::Key, std::unique_ptr<Route>> routes_;
};

}  // namespace weir::core

#pragma once

#include <optional>
#include <tuple>

#include "coordinator/core/sched/caches.h"
#include "coordinator/core/sched/wants.h"

namespace weir::core {

// Decides when a worker should load other resources. A job is *warm* on a worker that has its
// resources, and jobs are *served* while some worker has theirs.
//
// - A worker with no warm job to start takes any job that fits. If that is served, the job first
//   waits for as long as the load would take, since its own worker may be free sooner.
// - A worker with a warm job swaps at once for a higher priority.
// - For the same priority it swaps once `swap_after` has passed, or if it need unload nothing. It
//   does so for the oldest jobs that are not served, or else for older ones with fewer workers.
// - For a lower priority that is not served it swaps once in kSwapsBeforeLowerPriority times that.
//
// It looks at only a few workers and sets of resources, unless that leads to a load.
class Swaps {
 public:
  struct Swap {
    const Offer* offer = nullptr;
    Lane* lane = nullptr;
    bool yields = false;  // It is for a lower priority.
    bool due = false;     // The worker's `swap_after` has passed.
    // The least is the best: what it is for, and then what it costs.
    std::tuple<bool, Wanted::Order, bool, bool, bool, uint64_t, bool, Time> order;
  };

  explicit Swaps(Caches& caches) : caches_(caches) {}

  // The first two replace `best` if they find better.
  // For when no warm job can start on the workers of the type.
  void FindForIdle(const Wants& wants, const TypeSlots& type, Demand demand,
                   std::optional<Swap>& best, size_t& steps);
  // For when the offer's worker is about to be granted `warm`.
  void FindInsteadOf(const Wants& wants, Demand demand, const LaneTicket& warm, const Offer& offer,
                     std::optional<Swap>& best);
  // For a ticket that has had permits kept for it.
  std::optional<Swap> FindFor(const LaneTicket& reserver);

  void Begin(const Swap& swap);

 private:
  // The warm work that a swap would put off.
  struct Rival {
    int32_t priority = 0;
    uint64_t id = 0;
    size_t workers = 0;
  };

  void Consider(const Wants& wants, const Offer& offer, const std::optional<Rival>& rival,
                std::optional<Swap>& best);
  std::optional<Swap> Try(Lane& lane, const Offer& offer, std::optional<Rival> rival);
  bool IsDue(const Lane& lane, const WorkerCache& worker) const;
  bool ShouldYield(const Lane& lane, const WorkerCache& worker) const;
  bool HasWaitedForLoad(const Lane& lane, const Cache& cache);

  Caches& caches_;
};

}  // namespace weir::core

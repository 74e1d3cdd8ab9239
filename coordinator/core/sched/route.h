#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "coordinator/core/sched/lane_queue.h"
#include "coordinator/core/sched/reservations.h"
#include "coordinator/core/sched/wants.h"

namespace weir::core {

class Pool;

// The lanes of one route that one bucket has refused, weighed by their claims on it. With no
// bucket, it is those whose resources no free worker has.
struct Line final : Sleeper {
  Line(Route& its_route, Bucket* its_bucket, ResourceSlots* its_resources)
      : route(its_route), bucket(its_bucket), resources(its_resources) {}
  void OnWake() override;
  void Sleep() { SleepOn(bucket != nullptr ? bucket->wait_list : resources->free.wait_list); }
  // Also sees that the line is woken when a refusal ends.
  bool Admits(uint32_t weight) const;
  const void* key() const { return bucket != nullptr ? static_cast<void*>(bucket) : resources; }

  Route& route;
  Bucket* const bucket;
  ResourceSlots* const resources;
  LaneQueue queue;
  // Its places in its route's lists, or 0.
  uint64_t woken_place = 0;
  uint64_t room_place = 0;
};

// The lanes of one type that claim the same pools, whatever their tenants, weights, keys and
// resources.
//
// What refuses them all (no free slot, a pause, a full pool) puts the whole route to sleep, so it
// costs nothing however many lanes there are. What refuses only some (one key, a weight, or no
// free worker with their resources) moves each of those from the *ready queue* to a *line* for
// that, when it first comes up.
//
// When a bucket has room again, its line gives back only its best and oldest lanes that fit, as the
// rest would mostly be refused again. If more fit, the line *has room*: it gives back the next
// when one of those has left, and one line with room also gives one back at every decision. So no
// lane is left behind while there is room for it.
class Route final : public Sleeper {
 public:
  // What the lanes of a route have in common.
  using Key = absl::InlinedVector<const void*, 4>;
  static Key KeyOf(const Lane& lane);

  // The route puts itself into `awake` whenever it may have something to grant.
  Route(const Lane& like, Reservations& reservations, const uint64_t& turn,
        std::vector<Route*>& awake, const Time& now);
  ~Route() override;

  void Add(Lane& lane, const Ticket& ticket);
  void Remove(Lane& lane, const Ticket& ticket);
  // The lane's tenant has had the latest grant. Its turn ends with every `weight` of them.
  void CountGrantTo(Lane& lane, uint32_t weight);

  enum class Outlook : uint8_t { kCanStart, kNeedsSwap, kCannotStart, kOutOfSteps };
  // Sorts lanes between the ready queue and the lines, at a step each, until the ready queue's best
  // and oldest tickets can both start. If nothing can, even with a swap, the caller takes the route
  // out of `awake`.
  Outlook Prepare(size_t& steps);
  // After kCanStart.
  LaneTicket Best() const;
  LaneTicket Oldest() const;
  Rank BestRank() const { return LaneQueue::RankOf(*ready_.Best()); }

  const Wants& wants() const { return wants_; }
  // Moves the lane to a line if a bucket refuses it.
  bool BucketsAdmit(Lane& lane);

  // For tickets that run alone: whether a worker should take no more jobs, to become idle for one.
  // That begins when one could have its permits, and lasts while others merely take them first.
  // A type runs one such ticket at a time that way, so the rest of its workers go on as usual.
  bool NeedsIdleWorker();

  bool empty() const { return tenants_.empty(); }
  const TypeSlots* type() const { return type_; }
  // It has resources only if its tickets run alone.
  Demand demand() const { return demand_; }
  bool Claims(const Pool& pool) const;

  // The ready queue, or all the lines together.
  struct Part {
    const FitTree<uint64_t, Lane>& by_age;
    size_t lanes;
    size_t tickets;
  };
  std::array<Part, 2> Parts() const;

  // Kept by the scheduler: how many grants have gone past the route's oldest ticket.
  uint32_t passed = 0;
  // Whether it has been refused a slot since its last grant or refusal of a whole pool.
  bool lacked_slot = false;

 private:
  friend struct Line;

  // One of the claims that every lane has.
  struct Need {
    Pool* pool = nullptr;
    Bucket* whole = nullptr;  // Unless the claims have keys.
    uint32_t lightest = 0;    // No lane's claim has been lighter.
  };

  void OnWake() override;
  Outlook Examine(size_t& steps);
  bool PoolsAdmit();
  bool Admits(Lane& lane);
  void NoteRefusal(const LaneQueue& queue);

  LaneQueue& QueueOf(Lane& lane) { return lane.line_ == nullptr ? ready_ : lane.line_->queue; }
  void Update(Lane& lane, int change);
  void MoveToLine(Lane& lane, const Claim* claim);
  void TakeOut(Lane& lane);
  void GiveBack(Line& line);
  void WakeLinesWithRoom(const Lane& lane);

  Reservations& reservations_;
  const uint64_t& turn_;
  std::vector<Route*>& awake_;
  bool listed_ = false;  // In `awake_`.

  TypeSlots* const type_;
  Demand demand_;
  bool needs_idle_worker_ = false;
  absl::InlinedVector<Need, 2> needs_;
  std::map<std::string, TenantTurn> tenants_;

  LaneQueue ready_;
  Wants wants_;
  std::map<const void*, std::unique_ptr<Line>> lines_;
  FitTree<uint64_t, Lane> in_lines_;
  size_t lanes_in_lines_ = 0;
  size_t tickets_ = 0;
  // Each in order of arrival.
  std::map<uint64_t, Line*> woken_;
  std::map<uint64_t, Line*> with_room_;
  uint64_t last_place_ = 0;
};

}  // namespace weir::core

// Workers' free slots, listed by what they are good for. Slots and Caches keep the lists.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "coordinator/core/sched/cache.h"
#include "coordinator/core/sched/fit_tree.h"
#include "coordinator/core/sched/health.h"
#include "coordinator/core/sched/wait_list.h"
#include "coordinator/core/tables/handle.h"
#include "coordinator/core/tables/timers.h"

namespace weir::core {

class Caches;
class ResourceSlots;
class Slots;
class Wanted;
struct Offer;

// A type, the tenant if its jobs of that type go only to its own workers, and a revision.
struct SlotsKey {
  auto operator<=>(const SlotsKey&) const = default;

  std::string type;
  std::string tenant;
  std::string revision;
};

// What a ticket asks of a worker, beside a slot of its type.
struct Demand {
  AttemptKind attempt_kind = AttemptKind::kFirst;
  bool waits = false;                  // It must announce waits.
  bool alone = false;                  // It must have no other job, and gets none meanwhile.
  ResourceSlots* resources = nullptr;  // It must have loaded these, or be about to.
};

// How a worker's slots are used.
struct SlotUse {
  uint32_t free = 0;
  uint32_t busy = 0;
  bool alone = false;  // By a job that runs alone.
  bool stale = false;  // By work that holds no permits, and whose resources are not known.
};

// Offers that have free slots. The fewer tickets one may take, the more it weighs.
struct FreeOffers {
  // Who is asked first. Within each, it is the one with the most free slots.
  enum class Order : uint8_t { kProbe, kUsual, kLastResort };
  using Tree = FitTree<std::tuple<Order, int64_t, uint64_t>, Offer>;
  using Nodes = std::array<Tree::Node, 2>;

  const Tree& For(Demand demand) const { return trees[demand.waits ? 1 : 0]; }
  // The most that an offer may weigh to be given such a ticket.
  static uint32_t Heaviest(Demand demand);
  bool HasOneFor(Demand demand) const {
    return !For(demand).empty() && For(demand).lightest() <= Heaviest(demand);
  }

  std::array<Tree, 2> trees;  // All, and those that announce waits.
  WaitList wait_list;
};

// The workers of one revision of a type, or those of them that are one tenant's own.
class TypeSlots : public Counted {
 public:
  TypeSlots(Slots& owner, SlotsKey key);

  const SlotsKey& key() const { return key_; }
  bool paused() const { return paused_; }
  // Those that are connected and not draining. With `waits`, only those that announce waits.
  size_t workers(bool waits = false) const { return waits ? waiting_workers_ : offers_.size(); }
  // By worker.
  const std::map<uint64_t, Offer*>& offers() const { return offers_; }
  // How many of those are kept from some jobs, for failing.
  size_t held_back() const { return suspects_.size() == workers() ? 0 : suspects_.size(); }
  bool HasFreeSlot(Demand demand) const;
  // Whether one of them has a job that runs alone.
  bool RunsAlone() const { return running_alone_ > 0; }
  bool HasReserved() const;
  // Of those that have a free slot and could take the ticket once they are idle. Null if none.
  const Offer* LeastBusy(Demand demand) const;

  void OnUnused();

  FreeOffers free;

 private:
  friend class Slots;

  bool HasTrustedForWaits() const { return waiting_suspects_ < waiting_workers_; }

  Slots& owner_;
  const SlotsKey key_;
  bool paused_ = false;
  std::map<uint64_t, Offer*> offers_;
  size_t waiting_workers_ = 0;
  size_t waiting_suspects_ = 0;
  size_t running_alone_ = 0;
  std::map<uint64_t, Offer*> suspects_;
  uint64_t successes_ = 0;
  std::chrono::duration<double> usual_work_;  // As workers have lately reported it.
};

// The workers of a TypeSlots that can run jobs with one set of resources, without a swap.
class ResourceSlots : public Counted {
 public:
  ResourceSlots(Caches& owner, uint64_t id, Handle<TypeSlots> type, const Resources& resources)
      : owner_(owner),
        id_(id),
        type_(std::move(type)),
        resources_(std::make_shared<const Resources>(resources)),
        size_(SizeOf(resources)) {}

  TypeSlots& type() const { return *type_; }
  const Resources& resources() const { return *resources_; }
  const std::shared_ptr<const Resources>& shared_resources() const { return resources_; }
  uint64_t size() const { return size_; }
  // Those that have them or are swapping to them, and are not held back for failing.
  size_t workers(bool waits = false) const { return workers_[waits ? 1 : 0]; }
  const std::set<uint64_t>& swapping() const { return swapping_; }
  // Whether tickets wait for them that no key or weight is known to hold back.
  bool IsWanted() const { return !wanted_.empty(); }

  void Add(Wanted& wanted) { wanted_.push_back(&wanted); }
  void Remove(Wanted& wanted);
  // The tickets above this priority have gone, so swaps that began for them end.
  void CallOffSwapsAbove(int32_t priority);
  void OnUnused();

  FreeOffers free;

 private:
  friend class Caches;
  friend class Slots;

  void CountWorker(size_t waits, int change);

  Caches& owner_;
  const uint64_t id_;
  const Handle<TypeSlots> type_;
  const std::shared_ptr<const Resources> resources_;
  const uint64_t size_;
  std::array<size_t, 2> workers_{};
  std::set<uint64_t> swapping_;
  std::vector<Wanted*> wanted_;
};

// What a connected worker has loaded, and is to load next.
struct WorkerCache {
  static constexpr int32_t kYielding = INT32_MAX;

  Duration SwapAfter() const {
    return swap_after.value_or(
        std::max<Duration>(kLeastSwapAfter, kLoadTimesBeforeSwap * last_load_time));
  }
  // Until then it keeps what it has, if it has jobs for that.
  Time KeepsUntil() const { return loading ? kNever : loaded_at + SwapAfter(); }

  Timer timer;  // For the next end of a bar. Its id is the worker's.
  Cache cache;
  // It gets no job that needs other resources, and one that needs these as soon as they fit.
  Handle<ResourceSlots> swapping_to;
  int32_t swap_priority = 0;  // kYielding if it is for a lower one's turn.
  bool swap_drains = false;

  // Of its last swap.
  bool loading = false;
  Time loaded_at;
  Duration last_load_time{};
  std::optional<Duration> swap_after;
  // The `loaded_at` of its last swap that was not made beside running jobs, and whether that is its
  // last.
  Time drained_at;
  bool drained = false;
  // Of its last grant with resources.
  Time granted_at;
  int32_t priority = 0;
  Time yielded_at;  // Its last swap for a lower priority.

  uint64_t loads = 0;
  Duration load_time{};
};

// One worker's slots, as one of its types sees them.
struct Offer {
  // Its place in a ResourceSlots.
  struct Warm {
    Handle<ResourceSlots> slots;
    FreeOffers::Nodes nodes;
    std::array<bool, 2> counted{};
  };

  Timer timer;  // For its next probe.
  uint64_t worker = 0;
  Handle<TypeSlots> type;
  bool waits = false;
  WorkerCache* cache = nullptr;
  SlotUse use;
  Health health;
  FreeOffers::Nodes nodes;
  std::map<uint64_t, Warm> warm;  // By the id of each.
};

}  // namespace weir::core

#include "coordinator/core/sched/swaps.h"

#include <algorithm>

#include "common/limits.h"

namespace weir::core {
namespace {

constexpr size_t kWorkersToLookAt = 16;
constexpr size_t kSetsToLookAt = 4;

template <typename Visitor>
void VisitFree(const TypeSlots& type, Demand demand, const Visitor& visit) {
  const uint32_t heaviest = FreeOffers::Heaviest(demand);
  type.free.For(demand).Visit([&](uint32_t weight) { return weight <= heaviest; }, visit);
}

bool IsFreeFor(const Offer& offer, Demand demand) {
  const FreeOffers::Tree::Node& node = offer.nodes[demand.waits ? 1 : 0];
  return node.listed() && node.weight() <= FreeOffers::Heaviest(demand);
}

void KeepBetter(std::optional<Swaps::Swap>& best, const std::optional<Swaps::Swap>& other) {
  if (other && (!best || other->order < best->order)) best = other;
}

}  // namespace

void Swaps::FindForIdle(const Wants& wants, const TypeSlots& type, Demand demand,
                        std::optional<Swap>& best, size_t& steps) {
  size_t looks = 0;
  size_t visits = 0;
  VisitFree(type, demand, [&](const Offer& offer) {
    ++visits;
    const Cache& cache = offer.cache->cache;
    const auto holds = [&](uint32_t size) { return cache.CanHold(size); };
    if (!holds(wants.in_order().lightest())) return true;
    Consider(wants, offer, std::nullopt, best);
    // A load is so slow that it is worth looking at every idle worker for one with room.
    const bool has_room =
        best && best->offer->cache->cache.HasRoomFor(best->lane->resources()->resources());
    const bool goes_on = !has_room && offer.use.busy == 0 && wants.unserved().First(holds);
    return goes_on || ++looks < kWorkersToLookAt;
  });
  steps -= std::min(steps, visits / kWorkersToLookAt);
}

void Swaps::FindInsteadOf(const Wants& wants, Demand demand, const LaneTicket& warm,
                          const Offer& offer, std::optional<Swap>& best) {
  if (IsFreeFor(offer, demand)) {
    Consider(wants, offer,
             Rival{warm.ticket.priority, warm.lane->Oldest().id, warm.lane->resources()->workers()},
             best);
  }
  // The grant may take the last permit, which another worker would have needed.
  const Wanted& first = *wants.in_order().First(kAnyWeight);
  if (first.Front().claims().empty() && !best) return;
  if (first.served() && first.Front().Best().priority <= warm.ticket.priority && !best) return;
  size_t looks = 0;
  VisitFree(*offer.type, demand, [&](const Offer& other) {
    if (!caches_.HasWarmJobs(other.worker)) Consider(wants, other, std::nullopt, best);
    return ++looks < kWorkersToLookAt;
  });
}

std::optional<Swaps::Swap> Swaps::FindFor(const LaneTicket& reserver) {
  Lane& lane = *reserver.lane;
  std::optional<Swap> best;
  size_t looks = 0;
  VisitFree(*lane.type(), lane.demand(), [&](const Offer& offer) {
    if (!caches_.CanLoad(offer, *lane.resources())) return true;
    const Rival last{.priority = offer.cache->priority};
    KeepBetter(best, Try(lane, offer,
                         caches_.HasWarmJobs(offer.worker) ? std::optional(last) : std::nullopt));
    return ++looks < kWorkersToLookAt;
  });
  return best;
}

void Swaps::Begin(const Swap& swap) {
  caches_.BeginSwap(*swap.offer, *swap.lane->resources(),
                    swap.yields ? WorkerCache::kYielding : swap.lane->Best().priority);
}

void Swaps::Consider(const Wants& wants, const Offer& offer, const std::optional<Rival>& rival,
                     std::optional<Swap>& best) {
  const auto holds = [&](uint32_t size) { return offer.cache->cache.CanHold(size); };
  const auto can_load = [&](const Wanted& wanted) {
    return !offer.cache->cache.IsBarred(wanted.Front().resources()->resources(), caches_.now());
  };
  wants.unserved().Visit(holds, [&](const Wanted& oldest) {
    if (!can_load(oldest)) return true;
    if (ShouldYield(oldest.Front(), *offer.cache))
      KeepBetter(best, Try(oldest.Front(), offer, rival));
    return false;
  });
  size_t looks = 0;
  wants.in_order().Visit(holds, [&](const Wanted& wanted) {
    if (!can_load(wanted)) return true;
    const std::optional<Swap> swap = Try(wanted.Front(), offer, rival);
    KeepBetter(best, swap);
    // What keeps a worker with a warm job from the first mostly keeps it from the rest.
    const bool passed_over = rival && wanted.Front().Best().priority <= rival->priority;
    return !swap && !passed_over && ++looks < kSetsToLookAt;
  });
}

std::optional<Swaps::Swap> Swaps::Try(Lane& lane, const Offer& offer, std::optional<Rival> rival) {
  const WorkerCache& worker = *offer.cache;
  const Cache& cache = worker.cache;
  const ResourceSlots& needed = *lane.resources();
  const int32_t priority = lane.Best().priority;
  const size_t workers = needed.workers(lane.waits());
  const bool due = IsDue(lane, worker);
  const bool yields = workers == 0 && ShouldYield(lane, worker);
  if (worker.swapping_to) {
    if (priority <= worker.swap_priority || worker.swapping_to.get() == &needed)
      return std::nullopt;
    rival = Rival{.priority = worker.swap_priority};
  }
  if (rival && !yields && priority <= rival->priority) {
    const bool deserves =
        workers == 0 || (lane.Oldest().id < rival->id && workers < rival->workers);
    if (priority < rival->priority || !deserves || !(due || cache.HasRoomFor(needed.resources())))
      return std::nullopt;
  }
  if (lane.HasFreeSlot() || !caches_.CanLoad(offer, needed)) return std::nullopt;
  const bool fits = cache.Fits(needed.resources());
  // With no warm job it may drain by itself, unless other loads keep coming in beside its jobs.
  const bool insists = yields || priority > worker.priority || (due && workers == 0);
  if (!fits && !rival && !insists) return std::nullopt;
  const Wanted* wanted = Wants::Of(lane);
  const size_t tickets = wanted == nullptr ? lane.tickets().size() : wanted->tickets();
  if (!fits && needed.swapping().size() >= tickets) return std::nullopt;
  if (workers > needed.swapping().size() && !HasWaitedForLoad(lane, cache)) return std::nullopt;
  return Swap{&offer,
              &lane,
              yields,
              due,
              {!yields,
               {-int64_t{priority}, workers > 0, lane.Oldest().id},
               cache.FailureOf(needed.resources()) != nullptr,
               rival.has_value(),
               !fits,
               cache.SizeToLoad(needed.resources()),
               !cache.HasRoomFor(needed.resources()),
               worker.granted_at}};
}

// Small loads beside running jobs, as of adapters, must not put off a drain for ever.
bool Swaps::IsDue(const Lane& lane, const WorkerCache& worker) const {
  if (caches_.now() >= worker.KeepsUntil()) return true;
  const Wanted* wanted = Wants::Of(lane);
  return !worker.drained && wanted != nullptr && !wanted->served() &&
         caches_.now() - std::max(wanted->unserved_since(), worker.drained_at) >=
             worker.SwapAfter() &&
         !worker.cache.Fits(lane.resources()->resources());
}

bool Swaps::ShouldYield(const Lane& lane, const WorkerCache& worker) const {
  const Wanted* wanted = Wants::Of(lane);
  if (wanted == nullptr || lane.Best().priority >= worker.priority) return false;
  const Duration waited = caches_.now() - std::max(wanted->unserved_since(), worker.yielded_at);
  return waited / kSwapsBeforeLowerPriority >= worker.SwapAfter();
}

bool Swaps::HasWaitedForLoad(const Lane& lane, const Cache& cache) {
  const Wanted* wanted = Wants::Of(lane);
  if (wanted == nullptr) return false;
  const Time until = wanted->since() + caches_.TimeToLoad(cache, lane.resources()->resources());
  if (until > caches_.now()) caches_.WakeAt(until);
  return until <= caches_.now();
}

}  // namespace weir::core

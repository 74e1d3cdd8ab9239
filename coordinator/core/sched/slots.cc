#include "coordinator/core/sched/slots.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/limits.h"

namespace weir::core {
namespace {

constexpr Duration kWorkInAMessage = std::chrono::milliseconds(1);
// What is assumed of work that no worker has timed: that it is too slow to send several at once.
constexpr Duration kUntimedWork = 2 * kWorkInAMessage;

// An offer's weight among the free ones. That of a reserved worker has kReservedWeight added.
enum Risk : uint8_t { kHealthy, kProbeDue, kSuspect };
constexpr uint32_t kReservedWeight = kSuspect + 1;

}  // namespace

uint32_t FreeOffers::Heaviest(Demand demand) {
  return demand.attempt_kind == AttemptKind::kFirst   ? kSuspect
         : demand.attempt_kind == AttemptKind::kLater ? kProbeDue
                                                      : kHealthy;
}

TypeSlots::TypeSlots(Slots& owner, SlotsKey key)
    : owner_(owner), key_(std::move(key)), usual_work_(kUntimedWork) {}

bool TypeSlots::HasFreeSlot(Demand demand) const {
  if (demand.alone) {
    const Offer* offer = LeastBusy(demand);
    return offer != nullptr && owner_.BusyOf(*offer) == 0;
  }
  return (demand.resources == nullptr ? free : demand.resources->free).HasOneFor(demand);
}

bool TypeSlots::HasReserved() const {
  return std::ranges::any_of(owner_.reserved_,
                             [&](uint64_t worker) { return owner_.Serves(worker, this); });
}

const Offer* TypeSlots::LeastBusy(Demand demand) const {
  // Among equals, one that is reserved stays the choice.
  const auto rank = [&](const Offer& offer) {
    const bool warm =
        demand.resources == nullptr || offer.cache->cache.Has(demand.resources->resources());
    return std::tuple(owner_.BusyOf(offer), !owner_.IsReserved(offer.worker), !warm);
  };
  const Offer* best = nullptr;
  free.For(demand).Visit(kAnyWeight, [&](const Offer& offer) {
    const uint32_t weight = offer.nodes[demand.waits ? 1 : 0].weight();
    const bool may_take =
        weight % kReservedWeight <= FreeOffers::Heaviest(demand) &&
        (demand.resources == nullptr || owner_.caches_.CanLoad(offer, *demand.resources));
    if (may_take && (best == nullptr || rank(offer) < rank(*best))) best = &offer;
    return true;
  });
  return best;
}

void TypeSlots::OnUnused() { owner_.types_.erase(owner_.types_.find(key_)); }

Handle<TypeSlots> Slots::Use(const SlotsKey& key) {
  std::unique_ptr<TypeSlots>& slots = types_[key];
  if (!slots) {
    slots = std::make_unique<TypeSlots>(*this, key);
    slots->paused_ = paused_.contains(key.type);
  }
  return Handle(slots.get());
}

void Slots::SetPaused(std::set<std::string> types) {
  paused_ = std::move(types);
  for (const auto& [key, type] : types_) {
    type->paused_ = paused_.contains(key.type);
    type->free.wait_list.WakeAll();
  }
}

void Slots::Join(uint64_t worker, const SlotsKey& key, bool waits) {
  Offer& offer = *offers_[worker].emplace_back(
      std::make_unique<Offer>(Timer(++last_id_), worker, Use(key), waits, caches_.Find(worker)));
  offer.health = Health(last_id_);
  SetStanding(offer, /*suspect=*/false, +1);
  caches_.Join(offer);
}

void Slots::Leave(uint64_t worker) {
  SetUse(worker, {});
  caches_.Leave(worker);
  const auto offers = offers_.extract(worker);
  if (!offers) return;
  for (const std::unique_ptr<Offer>& offer : offers.mapped()) {
    offer->health = Health();
    SetStanding(*offer, /*suspect=*/false, -1);
  }
}

void Slots::SetUse(uint64_t worker, SlotUse use) {
  for (const std::unique_ptr<Offer>& offer : OffersOf(worker)) {
    const SlotUse old = std::exchange(offer->use, use);
    offer->type->running_alone_ += static_cast<int>(use.alone) - static_cast<int>(old.alone);
    if (old.free != use.free || old.stale != use.stale) List(*offer);
  }
}

void Slots::SetReserved(std::set<uint64_t> workers) {
  if (workers == reserved_) return;
  reserved_.swap(workers);
  workers.insert(reserved_.begin(), reserved_.end());
  for (const uint64_t worker : workers) {
    for (const std::unique_ptr<Offer>& offer : OffersOf(worker)) List(*offer);
  }
}

uint32_t Slots::FreeOf(uint64_t worker) const {
  const auto offers = offers_.find(worker);
  return offers == offers_.end() ? 0 : offers->second.front()->use.free;
}

bool Slots::Serves(uint64_t worker, const TypeSlots* type) const {
  return OfferOf(worker, type) != nullptr;
}

bool Slots::IsBenched(uint64_t worker, const std::string& type) const {
  return std::ranges::any_of(OffersOf(worker), [&](const auto& offer) {
    return offer->type->held_back() > 0 && offer->health.IsBenched() &&
           offer->type->key().type == type;
  });
}

uint64_t Slots::Choose(const TypeSlots& type, Demand demand, uint64_t ticket) const {
  if (demand.alone) return type.LeastBusy(demand)->worker;
  const auto& free = (demand.resources == nullptr ? type.free : demand.resources->free).For(demand);
  const bool retry = demand.attempt_kind != AttemptKind::kFirst;
  const uint32_t most = retry ? free.lightest() : uint32_t{kSuspect};
  const auto may_take = [&](uint32_t risk) { return risk <= most; };
  uint64_t chosen = free.First(may_take)->worker;
  const auto failed = retry ? failures_.find(ticket) : failures_.end();
  if (failed == failures_.end()) return chosen;
  free.Visit(may_take, [&](const Offer& offer) {
    if (std::ranges::count(failed->second, offer.worker, &Failure::worker) > 0) return true;
    chosen = offer.worker;
    return false;
  });
  return chosen;
}

void Slots::Fill(uint64_t worker, const TypeSlots& type) {
  if (filling_.offer != nullptr && filling_.offer->worker != worker) FinishFilling();
  Offer& offer = *OfferOf(worker, &type);
  filling_.offer = &offer;
  filling_.work += type.usual_work_;
  const bool probe = std::get<0>(offer.nodes[0].key()) == FreeOffers::Order::kProbe;
  if (probe) offer.health.OnProbe();
  if (++filling_.grants >= offer.use.free || filling_.work >= kWorkInAMessage || probe)
    FinishFilling();
}

void Slots::FinishFilling() {
  const Filling filling = std::exchange(filling_, {});
  if (filling.offer == nullptr) return;
  const SlotUse use = filling.offer->use;
  SetUse(
      filling.offer->worker,
      {.free = use.free - filling.grants, .busy = use.busy + filling.grants, .stale = use.stale});
}

void Slots::OnSuccess(uint64_t worker, TypeSlots& type, uint64_t ticket) {
  ++type.successes_;
  if (Offer* offer = OfferOf(worker, &type)) {
    const bool was_suspect = offer->health.IsSuspect();
    offer->health = Health(++last_id_);
    if (was_suspect) SetStanding(*offer, /*suspect=*/false);
  }
  const auto failed = failures_.find(ticket);
  if (failed == failures_.end()) return;
  for (const Failure& failure : failed->second) {
    Offer* other = OfferOf(failure.worker, &type);
    if (other == nullptr || other->health.id() != failure.record) continue;
    other->health.OnFinishedElsewhere();
    List(*other);
  }
}

void Slots::OnFailure(uint64_t worker, TypeSlots& type, uint64_t ticket, bool last) {
  Offer* offer = OfferOf(worker, &type);
  if (offer == nullptr) return;
  auto& failed = failures_[ticket];
  failed.erase(std::ranges::remove(failed, worker, &Failure::worker).begin(), failed.end());
  offer->health.OnFailure(last && failed.empty(), type.successes_, now_);
  if (std::cmp_equal(failed.size(), kMaxErrorsKept)) failed.erase(failed.begin());
  failed.push_back({worker, offer->health.id()});
  SetStanding(*offer, offer->health.IsSuspect());
}

void Slots::OnOtherEnding(uint64_t worker, const TypeSlots& type) {
  Offer* offer = OfferOf(worker, &type);
  if (offer == nullptr || !offer->health.IsSuspect()) return;
  offer->health.OnOtherEnding(now_);
  List(*offer);
}

// A moving average. One slow job outweighs hundreds of quick ones, and so keeps the work spread.
void Slots::NoteWork(TypeSlots& type, std::optional<Duration> work) {
  type.usual_work_ += (work.value_or(kUntimedWork) - type.usual_work_) / 32;
}

void Slots::Advance() {
  while (Offer* offer = probes_.PopDue(now_)) List(*offer);
  caches_.Advance();
}

std::span<const std::unique_ptr<Offer>> Slots::OffersOf(uint64_t worker) const {
  const auto offers = offers_.find(worker);
  if (offers == offers_.end()) return {};
  return offers->second;
}

Offer* Slots::OfferOf(uint64_t worker, const TypeSlots* type) const {
  for (const std::unique_ptr<Offer>& offer : OffersOf(worker)) {
    if (offer->type.get() == type) return offer.get();
  }
  return nullptr;
}

uint32_t Slots::BusyOf(const Offer& offer) const {
  const bool filling = filling_.offer != nullptr && filling_.offer->worker == offer.worker;
  return offer.use.busy + (filling ? filling_.grants : 0);
}

void Slots::SetStanding(Offer& offer, bool suspect, int workers_change) {
  TypeSlots& type = *offer.type;
  const auto holds_back = [&] {
    return std::pair(type.held_back() > 0, type.HasTrustedForWaits());
  };
  const auto before = holds_back();
  if (workers_change > 0) type.offers_[offer.worker] = &offer;
  if (workers_change < 0) type.offers_.erase(offer.worker);
  if (offer.waits) {
    type.waiting_workers_ += workers_change;
    type.waiting_suspects_ += static_cast<int>(suspect) - type.suspects_.count(offer.worker);
  }
  if (suspect) {
    type.suspects_[offer.worker] = &offer;
  } else {
    type.suspects_.erase(offer.worker);
  }
  List(offer);
  if (before == holds_back()) return;
  for (const auto& [worker, other] : type.suspects_) List(*other);
}

// Puts the offer where it now belongs among the free ones of its type and its resources.
void Slots::List(Offer& offer) {
  using Order = FreeOffers::Order;
  TypeSlots& type = *offer.type;
  const Health& health = offer.health;
  const bool held_back = health.IsSuspect() && type.held_back() > 0;
  const bool probe = held_back && health.probe_at() <= now_;
  probes_.Set(offer, held_back && !probe ? health.probe_at() : kNever);
  const std::array<bool, 2> held = {held_back, held_back && type.HasTrustedForWaits()};
  const size_t trees = offer.waits ? 2 : 1;
  const auto put = [&](FreeOffers& free, FreeOffers::Nodes& nodes, bool open) {
    open = open && offer.use.free > 0;
    for (size_t i = 0; i < trees; ++i) {
      if (!open || (held[i] && !probe && health.IsBenched())) {
        free.trees[i].Erase(nodes[i]);
        continue;
      }
      const Order order = !held[i] ? Order::kUsual : probe ? Order::kProbe : Order::kLastResort;
      const Risk risk = !held[i] ? kHealthy : probe ? kProbeDue : kSuspect;
      free.trees[i].Put(offer, nodes[i], {order, -int64_t{offer.use.free}, offer.worker},
                        risk + (IsReserved(offer.worker) ? kReservedWeight : 0));
    }
    if (open) free.wait_list.WakeAll();
  };
  put(type.free, offer.nodes, /*open=*/true);
  for (auto& [id, warm] : offer.warm) {
    const bool open = caches_.IsOpenTo(offer, *warm.slots);
    put(warm.slots->free, warm.nodes, open);
    // One that failed its last load of them may be hanging in it still.
    const bool serves = offer.cache->swapping_to.get() == warm.slots.get() ||
                        (open && offer.cache->cache.FailureOf(warm.slots->resources()) == nullptr);
    for (size_t i = 0; i < trees; ++i) {
      const bool counts = serves && !held[i];
      if (std::exchange(warm.counted[i], counts) != counts)
        warm.slots->CountWorker(i, counts ? 1 : -1);
    }
  }
}

}  // namespace weir::core

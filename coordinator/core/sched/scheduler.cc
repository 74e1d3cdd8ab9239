#include "coordinator/core/sched/scheduler.h"

#include <algorithm>

#include "common/limits.h"
#include "coordinator/core/sched/pools.h"

namespace weir::core {

void Scheduler::Add(Lane& lane, const Ticket& ticket) {
  CountQueued(lane, +1);
  if (lane.route_ != nullptr) return lane.route_->Add(lane, ticket);
  std::unique_ptr<Route>& route = routes_[Route::KeyOf(lane)];
  if (!route) {
    route = std::make_unique<Route>(lane, reservations_, turn_, awake_, slots_.caches().now());
    if (lane.alone()) alone_.push_back(route.get());
  }
  route->Add(lane, ticket);
}

void Scheduler::Remove(Lane& lane, const Ticket& ticket) {
  CountQueued(lane, -1);
  reservations_.Drop(ticket.id);
  Route& route = *lane.route_;
  route.Remove(lane, ticket);
  if (!route.empty()) return;
  std::erase(alone_, &route);
  routes_.erase(Route::KeyOf(lane));
}

void Scheduler::CountQueued(const Lane& lane, int change) {
  const std::span<const Claim> claims = lane.claims();
  for (size_t i = 0; i < claims.size(); ++i) {
    claims[i].bucket->CountQueued(change);
    Pool& pool = claims[i].bucket->pool();
    const auto same_pool = [&](const Claim& other) { return &other.bucket->pool() == &pool; };
    if (std::ranges::none_of(claims.first(i), same_pool)) pool.CountQueued(change);
  }
}

void Scheduler::ReserveWorkers() {
  std::set<uint64_t> workers;
  for (Route* route : alone_) {
    if (!route->NeedsIdleWorker()) continue;
    if (const Offer* offer = route->type()->LeastBusy(route->demand()))
      workers.insert(offer->worker);
  }
  slots_.SetReserved(std::move(workers));
}

std::optional<LaneTicket> Scheduler::Next(size_t& steps) {
  while (true) {
    contenders_.clear();
    if (const auto reserver = reservations_.FirstThatCanStart()) return reserver;
    reservations_.TakeChanged();
    const size_t swaps = slots_.caches().swaps_under_way();
    if (!PrepareRoutes(steps)) return std::nullopt;
    // Refusals can make and drop reservations, which changes what the routes already seen may do.
    if (reservations_.TakeChanged() || (contenders_.empty() && unsorted_)) continue;
    // They can also call off a swap, which takes a worker from some routes and gives it to others.
    if (slots_.caches().swaps_under_way() != swaps) continue;
    const auto winner = contenders_.empty() ? std::nullopt : std::optional(ChooseAmongRoutes());
    if (!wanting_.empty() && BeginSwap(winner, steps)) continue;
    if (winner || !slots_.caches().CallOffReadySwaps()) return winner;
  }
}

// Returns false if it ran out of steps before it found one that can start.
bool Scheduler::PrepareRoutes(size_t& steps) {
  wanting_.clear();
  unsorted_ = false;
  // Preparing one route can wake others, which are then added at the end.
  for (size_t i = 0; i < awake_.size();) {
    Route* route = awake_[i];
    // A route with much to sort is passed over meanwhile, so that it doesn't hold up the others.
    size_t share = steps - steps / 2;
    steps /= 2;
    const Route::Outlook outlook = route->Prepare(share);
    steps += share;
    if (outlook == Route::Outlook::kCannotStart) {
      awake_[i] = awake_.back();
      awake_.pop_back();
      continue;
    }
    if (outlook == Route::Outlook::kCanStart) contenders_.push_back(route);
    if (outlook == Route::Outlook::kOutOfSteps) {
      unsorted_ = true;
    } else if (!route->wants().empty()) {
      wanting_.push_back(route);
    }
    if (steps == 0) {
      unsorted_ = true;
      return !contenders_.empty();
    }
    ++i;
  }
  steps -= std::min(steps, contenders_.size() / 2);
  return true;
}

LaneTicket Scheduler::ChooseAmongRoutes() {
  // The best rank says whose turn it is. That tenant's tickets go oldest first, across routes too.
  LaneTicket winner = std::ranges::min(contenders_, std::less(), &Route::BestRank)->Best();
  for (const Route* route : contenders_) {
    const LaneTicket other = route->Best();
    if (other.ticket.priority == winner.ticket.priority &&
        other.ticket.Place() < winner.ticket.Place() &&
        other.lane->tenant() == winner.lane->tenant()) {
      winner = other;
    }
  }
  LaneTicket eldest = winner;
  for (const Route* route : contenders_) {
    const LaneTicket other = route->Oldest();
    if (other.ticket.id < eldest.ticket.id && AreRivals(winner, *other.lane)) eldest = other;
  }
  const bool overtakes = eldest.ticket.id != winner.ticket.id;
  return overtakes && ++eldest.lane->route_->passed >= kMaxPassedOver ? eldest : winner;
}

// Returns whether anything has changed, so that the decision must be made again.
bool Scheduler::BeginSwap(const std::optional<LaneTicket>& winner, size_t& steps) {
  const bool warm = winner && winner->lane->swaps();
  // On the oldest ticket's turn, its priority says nothing of the worker's other warm jobs.
  if (warm && winner->lane->route_->passed >= kMaxPassedOver) return false;
  const uint64_t worker = warm ? WorkerFor(*winner) : 0;
  std::optional<Swaps::Swap> best;
  for (const Route* route : wanting_) {
    const auto takes_its_worker = [&](const Route* other) {
      return other->Best().lane->swaps() && slots_.Serves(WorkerFor(other->Best()), route->type());
    };
    if (const Offer* offer = warm ? slots_.OfferOf(worker, route->type()) : nullptr) {
      swaps_.FindInsteadOf(route->wants(), route->demand(), *winner, *offer, best);
    } else if (!unsorted_ && std::ranges::none_of(contenders_, takes_its_worker)) {
      swaps_.FindForIdle(route->wants(), *route->type(), route->demand(), best, steps);
    }
  }
  if (!best) return false;
  steps -= std::min<size_t>(steps, 1);
  Lane& lane = *best->lane;
  if (!lane.route_->BucketsAdmit(lane)) return true;
  swaps_.Begin(*best);
  // Or older jobs on other workers could take its permits every time.
  if (winner && (best->yields || (best->due && lane.Best().priority == winner->ticket.priority)))
    reservations_.Reserve({&lane, lane.Best()});
  return true;
}

uint64_t Scheduler::WorkerFor(const LaneTicket& chosen) const {
  return slots_.Choose(*chosen.lane->type(), chosen.lane->demand(), chosen.ticket.id);
}

void Scheduler::OnGrant(const LaneTicket& granted, uint32_t weight) {
  ++turn_;
  reservations_.OnGrant(granted);
  Lane& lane = *granted.lane;
  Route& own = *lane.route_;
  own.lacked_slot = false;
  for (Route* route : contenders_) {
    if (route == &own) {
      // With resources, the oldest that was passed over may be waiting for another worker.
      const bool settles = !lane.swaps() || own.passed >= kMaxPassedOver;
      if (settles && own.Oldest().ticket.id == granted.ticket.id) own.passed = 0;
      continue;
    }
    // The tenant has had its turn wherever it competes for the same things.
    Lane& other = *route->Best().lane;
    if (other.tenant() == lane.tenant() && AreRivals(granted, other))
      route->CountGrantTo(other, weight);
  }
  own.CountGrantTo(lane, weight);
}

// Whether granting `winner` could leave `other` waiting.
bool Scheduler::AreRivals(const LaneTicket& winner, const Lane& other) const {
  const Lane& lane = *winner.lane;
  if (lane.type() != nullptr && other.type() != nullptr &&
      (lane.type() == other.type() || slots_.Serves(WorkerFor(winner), other.type()))) {
    return true;
  }
  const auto bucket_of = [](const Claim& claim) { return claim.bucket.get(); };
  return std::ranges::find_first_of(lane.claims(), other.claims(), {}, bucket_of, bucket_of) !=
         lane.claims().end();
}

}  // namespace weir::core

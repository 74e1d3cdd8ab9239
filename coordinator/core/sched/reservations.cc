#include "coordinator/core/sched/reservations.h"

#include <algorithm>

#include "common/limits.h"

namespace weir::core {
namespace {

uint64_t IdOf(const LaneTicket& waiting) { return waiting.ticket.id; }

bool IsUnserved(const Lane& lane) {
  return lane.swaps() && lane.resources()->workers(lane.waits()) == 0 && !lane.HasFreeSlot();
}

}  // namespace

// Whether keeping others out would get the ticket nowhere.
bool Reservations::IsHopeless(const LaneTicket& asker) {
  const TypeSlots* type = asker.lane->type();
  if (type != nullptr && (type->paused() || type->workers(asker.lane->waits()) == 0)) return true;
  if (IsUnserved(*asker.lane) && !swaps_.FindFor(asker)) return true;
  if (const ResourceSlots* needed = asker.lane->resources();
      needed != nullptr && asker.lane->alone() &&
      !Caches::MayYetBeLoaded(*needed, asker.lane->waits())) {
    return true;
  }
  return std::ranges::any_of(asker.lane->claims(), [&](const Claim& claim) {
    const Refusal refusal = claim.bucket->Check(claim.weight, asker.ticket.id);
    return refusal && !IsContention(refusal.block);
  });
}

void Reservations::OnGrant(const LaneTicket& granted) {
  Lane& lane = *granted.lane;
  for (const Claim& claim : lane.claims()) {
    claim.bucket->last_granted = {granted.ticket.priority, turn_, granted.ticket.id};
    if (claim.bucket->last_tenant != lane.tenant()) claim.bucket->last_tenant = lane.tenant();
  }
  lane.passed_ = 0;
  lane.passed_at_ = turn_;
}

void Reservations::OnRefusal(const LaneTicket& refused, bool lacked_slot) {
  Lane& lane = *refused.lane;
  const Ticket& ticket = refused.ticket;
  // A ticket that needs one permit can use any that comes free, unless it then has no slot.
  if (lane.claims().size() == 1 && lane.claims()[0].weight == 1 && !lacked_slot) return;
  const bool overtaken = std::ranges::any_of(lane.claims(), [&](const Claim& claim) {
    const Rank& last = claim.bucket->last_granted;
    // Another tenant's ticket takes this one's turn, however old it is.
    const bool took_turn =
        last.priority == ticket.priority && claim.bucket->last_tenant != lane.tenant();
    return last.turn > lane.passed_at_ &&
           (last.id > ticket.id || last.priority < ticket.priority || took_turn);
  });
  if (!overtaken) return;
  lane.passed_at_ = turn_;
  if (++lane.passed_ >= kMaxPassedOver) Reserve(refused);
}

void Reservations::Reserve(const LaneTicket& asker) {
  const uint64_t id = asker.ticket.id;
  // One with no claims has no bucket to show that it is a reserver already.
  if (std::ranges::find(reservers_, id, IdOf) != reservers_.end()) return;
  const auto taken = [&](const Claim& claim) {
    return claim.bucket->reservation.ticket != 0 && claim.bucket->reservation.ticket <= id;
  };
  if (std::ranges::any_of(asker.lane->claims(), taken) || IsHopeless(asker)) return;
  if (reservers_.size() == kMaxReservations) {
    if (IdOf(reservers_.back()) < id) return;
    Drop(IdOf(reservers_.back()));
  }
  for (const Claim& claim : asker.lane->claims()) {
    Drop(claim.bucket->reservation.ticket);
    claim.bucket->reservation = {id, claim.weight};
  }
  reservers_.insert(std::ranges::upper_bound(reservers_, id, {}, IdOf), asker);
  changed_ = true;
}

void Reservations::Drop(uint64_t ticket) {
  const auto found = std::ranges::find(reservers_, ticket, IdOf);
  if (found == reservers_.end()) return;
  for (const Claim& claim : found->lane->claims()) {
    claim.bucket->reservation = {};
    claim.bucket->wait_list.WakeAll();
  }
  reservers_.erase(found);
  changed_ = true;
}

std::optional<LaneTicket> Reservations::FirstThatCanStart() {
  for (const LaneTicket& reserver : std::vector(reservers_)) {
    if (IsHopeless(reserver)) {
      Drop(reserver.ticket.id);
      continue;
    }
    bool starts = true;
    for (const Claim& claim : reserver.lane->claims()) {
      const Refusal refusal = claim.bucket->Check(claim.weight, reserver.ticket.id);
      claim.bucket->WakeWhenLifted(refusal);
      starts = starts && !refusal;
    }
    if (starts && IsUnserved(*reserver.lane)) {
      if (const auto swap = swaps_.FindFor(reserver)) swaps_.Begin(*swap);
    }
    if (starts && reserver.lane->HasFreeSlot()) return reserver;
  }
  return std::nullopt;
}

}  // namespace weir::core

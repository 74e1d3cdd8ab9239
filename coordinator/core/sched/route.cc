#include "coordinator/core/sched/route.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "coordinator/core/sched/pools.h"

namespace weir::core {

void Line::OnWake() {
  if (woken_place == 0) route.woken_[woken_place = ++route.last_place_] = this;
  if (!route.asleep()) route.OnWake();
}

bool Line::Admits(uint32_t weight) const {
  if (bucket == nullptr) return resources->free.HasOneFor(route.demand_);
  const Refusal refusal = bucket->Check(weight);
  bucket->WakeWhenLifted(refusal);
  return !refusal;
}

Route::Key Route::KeyOf(const Lane& lane) {
  Key key = {lane.type()};
  for (const Claim& claim : lane.claims()) {
    key.push_back(claim.keyed ? static_cast<void*>(&claim.bucket->pool()) : claim.bucket.get());
  }
  if (lane.alone() && lane.resources() != nullptr) key.push_back(lane.resources());
  const size_t flags = (lane.swaps() ? 4 : lane.alone() ? 2 : 0) + (lane.waits() ? 1 : 0);
  key.insert(key.end(), 6 * static_cast<size_t>(lane.attempt_kind()) + flags, nullptr);
  return key;
}

Route::Route(const Lane& like, Reservations& reservations, const uint64_t& turn,
             std::vector<Route*>& awake, const Time& now)
    : reservations_(reservations),
      turn_(turn),
      awake_(awake),
      type_(like.type()),
      demand_(like.demand()),
      wants_(now) {
  if (like.swaps()) demand_.resources = nullptr;
  for (const Claim& claim : like.claims()) {
    needs_.push_back(
        {&claim.bucket->pool(), claim.keyed ? nullptr : claim.bucket.get(), claim.weight});
  }
}

Route::~Route() {
  if (listed_) std::erase(awake_, this);
}

void Route::OnWake() {
  if (!std::exchange(listed_, true)) awake_.push_back(this);
}

void Route::Add(Lane& lane, const Ticket& ticket) {
  ++tickets_;
  lane.by_rank_.insert(lane.by_rank_.end(), ticket);
  lane.by_age_.insert(lane.by_age_.end(), ticket);
  if (lane.route_ != nullptr) {
    Update(lane, +1);
    if (lane.line_ != nullptr) WakeLinesWithRoom(lane);  // It may now be the best in its line.
    return;
  }
  lane.route_ = this;
  lane.passed_ = 0;
  lane.passed_at_ = turn_;
  // Behind every tenant that is waiting for a turn, but ahead of whichever has just had one.
  lane.tenant_ = &tenants_.try_emplace(lane.tenant(), TenantTurn{.turn = turn_ - 1}).first->second;
  ++lane.tenant_->lanes;
  ready_.Add(lane, 0);
  wants_.Add(lane);

  bool lighter = false;
  for (size_t i = 0; i < needs_.size(); ++i) {
    lighter |= lane.claims()[i].weight < needs_[i].lightest;
    needs_[i].lightest = std::min(needs_[i].lightest, lane.claims()[i].weight);
  }
  if (lighter || !asleep()) Wake();
}

void Route::Remove(Lane& lane, const Ticket& ticket) {
  --tickets_;
  const bool last = lane.tickets().size() == 1;
  if (last) {
    TakeOut(lane);
    wants_.Remove(lane);
  }
  lane.by_rank_.erase(lane.Best().id == ticket.id ? lane.by_rank_.begin()
                                                  : lane.by_rank_.find(ticket));
  lane.by_age_.erase(lane.Oldest().id == ticket.id ? lane.by_age_.begin()
                                                   : lane.by_age_.find(ticket));
  WakeLinesWithRoom(lane);
  if (!last) return Update(lane, -1);
  if (--lane.tenant_->lanes == 0) tenants_.erase(lane.tenant());
  lane.route_ = nullptr;
  lane.tenant_ = nullptr;
}

void Route::CountGrantTo(Lane& lane, uint32_t weight) {
  if (++lane.tenant_->grants < weight) return;
  lane.tenant_->grants = 0;
  lane.tenant_->turn = turn_;
  QueueOf(lane).SetTurn(lane, turn_);
}

Route::Outlook Route::Prepare(size_t& steps) {
  const Outlook outlook = Examine(steps);
  if (outlook == Outlook::kCannotStart) listed_ = false;
  return outlook;
}

Route::Outlook Route::Examine(size_t& steps) {
  if (type_ != nullptr && (type_->paused() || !type_->HasFreeSlot(demand_))) {
    lacked_slot = true;
    SleepOn(type_->free.wait_list);
    return Outlook::kCannotStart;
  }
  for (bool first = true; steps > 0; --steps) {
    // Before the pools are asked, so that a lane which they keep refusing can be seen to starve.
    if (!woken_.empty()) {
      GiveBack(*woken_.begin()->second);
      continue;
    }
    if (!PoolsAdmit()) return Outlook::kCannotStart;
    if (!with_room_.empty() && (std::exchange(first, false) || ready_.empty())) {
      GiveBack(*with_room_.begin()->second);
      continue;
    }
    if (ready_.empty()) return wants_.empty() ? Outlook::kCannotStart : Outlook::kNeedsSwap;
    Lane* best = ready_.Best();
    if (Admits(*best) && (ready_.Oldest() == best || Admits(*ready_.Oldest()))) {
      return Outlook::kCanStart;
    }
  }
  return Outlook::kOutOfSteps;
}

// Puts the route to sleep if a pool refuses every lane.
bool Route::PoolsAdmit() {
  for (const Need& need : needs_) {
    if (need.pool->spec().paused) {
      lacked_slot = false;
      SleepOn(need.pool->wait_list);
      return false;
    }
    const Refusal refusal = need.whole == nullptr ? Refusal() : need.whole->Check(need.lightest);
    if (!refusal) continue;
    need.whole->WakeWhenLifted(refusal);
    SleepOn(need.whole->wait_list);
    NoteRefusal(ready_);
    if (const Wanted* oldest = wants_.unserved().First(kAnyWeight)) {
      reservations_.OnRefusal({&oldest->Front(), oldest->Front().Best()}, /*lacked_slot=*/true);
    }
    lacked_slot = false;
    // Making one reservation may have dropped another, and woken the route again.
    return !asleep();
  }
  return true;
}

// Moves the lane to a line if it can't start.
bool Route::Admits(Lane& lane) {
  if (!lane.swaps() || lane.HasFreeSlot()) return BucketsAdmit(lane);
  lacked_slot = true;
  WakeLinesWithRoom(lane);
  MoveToLine(lane, nullptr);
  return false;
}

bool Route::BucketsAdmit(Lane& lane) {
  for (const bool keyed : {false, true}) {
    for (const Claim& claim : lane.claims()) {
      if (claim.keyed != keyed) continue;
      const Refusal refusal = claim.bucket->Check(claim.weight);
      if (!refusal) continue;
      claim.bucket->WakeWhenLifted(refusal);
      WakeLinesWithRoom(lane);
      MoveToLine(lane, &claim);
      NoteRefusal(lane.line_->queue);
      return false;
    }
  }
  return true;
}

void Route::NoteRefusal(const LaneQueue& queue) {
  if (queue.empty()) return;
  Lane* oldest = queue.Oldest();
  reservations_.OnRefusal({oldest, oldest->Oldest()}, lacked_slot);
  Lane* best = queue.Best();
  reservations_.OnRefusal({best, best->Best()}, lacked_slot);
}

void Route::Update(Lane& lane, int change) {
  QueueOf(lane).Update(lane, change);
  Wants::Update(lane, change);
  if (lane.line_ != nullptr) in_lines_.Put(lane, lane.in_lines_, lane.Oldest().id, 0);
}

// That of the claim's bucket, or with no claim, of its resources.
void Route::MoveToLine(Lane& lane, const Claim* claim) {
  TakeOut(lane);
  Bucket* bucket = claim == nullptr ? nullptr : claim->bucket.get();
  std::unique_ptr<Line>& line =
      lines_[bucket != nullptr ? static_cast<void*>(bucket) : lane.resources()];
  if (!line) {
    line = std::make_unique<Line>(*this, bucket, lane.resources());
    line->Sleep();
  }
  lane.line_ = line.get();
  line->queue.Add(lane, claim == nullptr ? 0 : claim->weight);
  if (claim != nullptr) wants_.Remove(lane);
  in_lines_.Put(lane, lane.in_lines_, lane.Oldest().id, 0);
  ++lanes_in_lines_;
}

// From whichever queue it is in. A line goes with its last lane.
void Route::TakeOut(Lane& lane) {
  QueueOf(lane).Remove(lane);
  const Line* line = std::exchange(lane.line_, nullptr);
  if (line == nullptr) return;
  in_lines_.Erase(lane.in_lines_);
  --lanes_in_lines_;
  if (!line->queue.empty()) return;
  woken_.erase(line->woken_place);
  with_room_.erase(line->room_place);
  lines_.erase(line->key());
}

void Route::GiveBack(Line& line) {
  woken_.erase(std::exchange(line.woken_place, 0));
  with_room_.erase(std::exchange(line.room_place, 0));
  LaneQueue& queue = line.queue;
  line.Sleep();

  for (const bool oldest : {true, false}) {
    Lane& lane = *(oldest ? queue.Oldest() : queue.Best());
    if (line.bucket == nullptr || line.Admits(LaneQueue::WeightOf(lane))) continue;
    reservations_.OnRefusal({&lane, oldest ? lane.Oldest() : lane.Best()}, lacked_slot);
  }

  const auto fits = [&](uint32_t weight) {
    return line.bucket == nullptr ? line.Admits(weight) : !line.bucket->Check(weight);
  };
  Lane* const best = queue.Best(fits);
  Lane* const oldest = queue.Oldest(fits);
  // The line has turns of its own, or a tenant with many lanes would be all that it gave back.
  if (best != nullptr) queue.SetTurn(*best, turn_);
  for (Lane* lane : {best, oldest == best ? nullptr : oldest}) {
    if (lane == nullptr) continue;
    const bool last = queue.lanes() == 1;
    TakeOut(*lane);
    ready_.Add(*lane, 0);
    wants_.Add(*lane);
    if (last) return;
  }

  if (line.Admits(queue.lightest())) with_room_[line.room_place = ++last_place_] = &line;
}

// The lane may be what one of these lines gave back, and then the next in that line is due.
void Route::WakeLinesWithRoom(const Lane& lane) {
  if (with_room_.empty()) return;
  const auto wake = [&](const void* key) {
    const auto line = lines_.find(key);
    if (line != lines_.end() && line->second->room_place != 0) line->second->Wake();
  };
  for (const Claim& claim : lane.claims()) wake(claim.bucket.get());
  if (lane.swaps()) wake(lane.resources());
}

bool Route::NeedsIdleWorker() {
  const auto may_start = [&](const Lane& lane) {
    return std::ranges::all_of(lane.claims(), [&](const Claim& claim) {
      const Refusal refusal = claim.bucket->Check(claim.weight, lane.Best().id);
      return !refusal || (needs_idle_worker_ && IsContention(refusal.block));
    });
  };
  bool found = false;
  for (const Part& part : Parts()) {
    size_t looks = kMaxLanesToReserveFor;
    part.by_age.Visit(kAnyWeight, [&](const Lane& lane) {
      found = found || may_start(lane);
      return !found && --looks > 0;
    });
  }
  return needs_idle_worker_ = found && !type_->paused() && !type_->RunsAlone();
}

LaneTicket Route::Best() const {
  Lane* lane = ready_.Best();
  return {lane, lane->Best()};
}

LaneTicket Route::Oldest() const {
  Lane* lane = ready_.Oldest();
  return {lane, lane->Oldest()};
}

bool Route::Claims(const Pool& pool) const {
  return std::ranges::count(needs_, &pool, &Need::pool) > 0;
}

std::array<Route::Part, 2> Route::Parts() const {
  return {Part{ready_.by_age(), ready_.lanes(), ready_.tickets()},
          Part{in_lines_, lanes_in_lines_, tickets_ - ready_.tickets()}};
}

}  // namespace weir::core

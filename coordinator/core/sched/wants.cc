#include "coordinator/core/sched/wants.h"

#include <algorithm>
#include <utility>

namespace weir::core {

void Wanted::List() {
  const Lane& front = Front();
  const bool served = slots_.workers(front.waits()) > 0;
  const auto size = static_cast<uint32_t>(std::min<uint64_t>(slots_.size(), UINT32_MAX));
  owner_.in_order_.Put(*this, in_order_,
                       {-int64_t{front.Best().priority}, served, front.Oldest().id}, size);
  if (served) return owner_.unserved_.Erase(in_unserved_);
  // A swap that was called off before the oldest ticket could start does not begin its wait again.
  if (!in_unserved_.listed() && in_unserved_.key() != front.Oldest().id)
    unserved_since_ = owner_.now_;
  owner_.unserved_.Put(*this, in_unserved_, front.Oldest().id, size);
}

void Wanted::OnNewFront() {
  const int32_t priority = Front().Best().priority;
  const bool lower = in_order_.listed() && -int64_t{priority} > std::get<0>(order());
  List();
  if (lower) slots_.CallOffSwapsAbove(priority);
}

void Wants::Add(Lane& lane) {
  if (!lane.swaps() || lane.wanted_ != nullptr) return;
  ResourceSlots& slots = *lane.resources();
  const auto [found, added] = all_.try_emplace(&slots, *this, slots, now_);
  lane.wanted_ = &found->second;
  if (added) slots.Add(found->second);
  Update(lane, static_cast<int>(lane.tickets().size()));
}

void Wants::Remove(Lane& lane) {
  if (lane.wanted_ == nullptr) return;
  Wanted& wanted = *std::exchange(lane.wanted_, nullptr);
  wanted.tickets_ -= lane.tickets().size();
  wanted.lanes_.Erase(lane.in_wanted_);
  if (!wanted.lanes_.empty()) return wanted.OnNewFront();
  in_order_.Erase(wanted.in_order_);
  unserved_.Erase(wanted.in_unserved_);
  lane.resources()->Remove(wanted);
  all_.erase(lane.resources());
}

void Wants::Update(Lane& lane, int change) {
  if (lane.wanted_ == nullptr) return;
  Wanted& wanted = *lane.wanted_;
  wanted.tickets_ += change;
  const Rank rank{.priority = lane.Best().priority, .id = lane.Oldest().id};
  const Rank& old = lane.in_wanted_.key();
  if (lane.in_wanted_.listed() && old.priority == rank.priority && old.id == rank.id) return;
  wanted.lanes_.Put(lane, lane.in_wanted_, rank, 0);
  wanted.OnNewFront();
}

}  // namespace weir::core

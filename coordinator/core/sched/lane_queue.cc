#include "coordinator/core/sched/lane_queue.h"

namespace weir::core {

void LaneQueue::Add(Lane& lane, uint32_t weight) {
  ++lanes_;
  tickets_ += lane.tickets().size();
  by_age_.Put(lane, lane.in_queue_, lane.Oldest().id, weight);
  JoinShare(lane, weight);
}

void LaneQueue::Remove(Lane& lane) {
  --lanes_;
  tickets_ -= lane.tickets().size();
  by_age_.Erase(lane.in_queue_);
  LeaveShare(lane);
}

void LaneQueue::Update(Lane& lane, int change) {
  tickets_ += change;
  const uint32_t weight = WeightOf(lane);
  if (lane.in_queue_.key() != lane.Oldest().id) {
    by_age_.Put(lane, lane.in_queue_, lane.Oldest().id, weight);
  }
  Lane::Share& share = *lane.share_;
  if (share.tenant_and_priority.second != lane.Best().priority) {
    LeaveShare(lane);
    JoinShare(lane, weight);
  } else if (lane.in_share_.key() != lane.Best().Place()) {
    share.lanes.Put(lane, lane.in_share_, lane.Best().Place(), weight);
    List(share);
  }
}

void LaneQueue::SetTurn(Lane& lane, uint64_t turn) {
  lane.share_->turn = turn;
  List(*lane.share_);
}

void LaneQueue::JoinShare(Lane& lane, uint32_t weight) {
  const std::pair<const TenantTurn*, int32_t> key(lane.tenant_, lane.Best().priority);
  Lane::Share& share = shares_[key];
  share.tenant_and_priority = key;
  share.turn = lane.tenant_->turn;
  share.lanes.Put(lane, lane.in_share_, lane.Best().Place(), weight);
  lane.share_ = &share;
  List(share);
}

void LaneQueue::LeaveShare(Lane& lane) {
  Lane::Share& share = *std::exchange(lane.share_, nullptr);
  share.lanes.Erase(lane.in_share_);
  if (!share.lanes.empty()) return List(share);
  by_turn_.Erase(share.node);
  shares_.erase(shares_.find(share.tenant_and_priority));
}

void LaneQueue::List(Lane::Share& share) {
  const uint64_t first = share.lanes.First(kAnyWeight)->in_share_.key();
  by_turn_.Put(share, share.node, {share.tenant_and_priority.second, share.turn, first},
               share.lanes.lightest());
}

}  // namespace weir::core

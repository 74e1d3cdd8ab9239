#include "coordinator/core/sched/batch_group.h"

#include <algorithm>
#include <deque>

#include "common/limits.h"
#include "coordinator/core/sched/pools.h"

namespace weir::core {
namespace {

constexpr size_t kLooksInVisit = 4;

// What is left for the other jobs of a batch, of its buckets and of its type's `max_weight`.
class BatchRoom {
 public:
  // `own` is how many jobs of its group are queued.
  BatchRoom(const LaneTicket& front, const BatchSettings& settings, size_t own)
      : priority_(front.ticket.priority) {
    for (const Claim& claim : front.lane->claims()) {
      const Bucket::Room room = claim.bucket->RoomFor(front.ticket.id);
      const uint64_t heaviest = std::max<uint64_t>(room.to_hold, claim.weight);
      // Or a low priority could ride with a high one, and take what another high one waits for.
      const bool contested = claim.bucket->queued() > own;
      bounds_.push_back({.bucket = claim.bucket.get(),
                         .heaviest = heaviest,
                         .heaviest_if_lower = contested ? claim.weight : heaviest,
                         .whole = room.to_spend});
    }
    for (const auto& [pool, most] : settings.max_weight)
      bounds_.push_back(
          {.pool = &pool, .heaviest = most, .heaviest_if_lower = most, .whole = most});
    Take(*front.lane);
  }

  bool Fits(const LaneTicket& job) const {
    const bool lower = job.ticket.priority < priority_;
    return std::ranges::all_of(bounds_, [&](const Bound& bound) {
      const uint64_t weight = bound.WeightOf(*job.lane);
      return weight <= (lower ? bound.heaviest_if_lower : bound.heaviest) &&
             bound.taken + weight <= bound.whole;
    });
  }
  void Take(const Lane& lane) {
    for (Bound& bound : bounds_) bound.taken += bound.WeightOf(lane);
  }
  // Counts a job that fits. Returns false once those weigh as much as kBatchesAhead batches.
  bool LookPast(const Lane& lane) {
    return std::ranges::all_of(bounds_, [&](Bound& bound) {
      bound.seen += bound.WeightOf(lane);
      return bound.seen / kBatchesAhead < bound.whole;
    });
  }

 private:
  struct Bound {
    uint64_t WeightOf(const Lane& lane) const {
      return bucket != nullptr ? WeightOn(lane, *bucket) : WeightOn(lane, *pool);
    }

    const Bucket* bucket = nullptr;
    const std::string* pool = nullptr;
    uint64_t heaviest = 0;           // For one job.
    uint64_t heaviest_if_lower = 0;  // For one whose priority is below the front job's.
    uint64_t whole = 0;              // For all together.
    uint64_t taken = 0;
    uint64_t seen = 0;
  };

  const int32_t priority_;
  absl::InlinedVector<Bound, 4> bounds_;
};

uint64_t WeightsApart(const Lane& one, const Lane& other) {
  uint64_t apart = 0;
  for (const Claim& claim : one.claims()) {
    const uint32_t weight = WeightOn(other, *claim.bucket);
    apart += std::max(weight, claim.weight) - std::min(weight, claim.weight);
  }
  return apart;
}

}  // namespace

void BatchGroup::Add(Lane& lane, const Ticket& ticket) {
  ++tickets_;
  Share& share = ShareOf(lane, ticket);
  if (share.tickets.empty()) MoveToBack(share, ticket.priority);
  share.tickets.emplace_hint(share.tickets.end(), ticket, &lane);
}

void BatchGroup::Remove(const Lane& lane, const Ticket& ticket) {
  const auto found = shares_.find(std::tie(lane.tenant(), ticket.priority));
  Share& share = found->second;
  --tickets_;
  share.tickets.erase(ticket);
  if (!share.tickets.empty()) return;
  by_turn_.erase(share.turn);
  shares_.erase(found);
}

std::vector<LaneTicket> BatchGroup::Choose(const LaneTicket& front, const Rules& rules) {
  BatchRoom room(front, rules.settings, tickets_ + gathering_.size());
  std::vector<LaneTicket> next;
  // For each: its priority negated, how far it is from the front job, and its place in `next`.
  std::vector<std::tuple<int64_t, uint64_t, size_t>> order;
  size_t looks = 0;
  VisitInTurns(rules, [&](const LaneTicket& each) {
    if (looks++ == kBatchesAhead * rules.settings.max) return false;
    if (each.ticket.id == front.ticket.id || !room.Fits(each)) return true;
    order.emplace_back(-int64_t{each.ticket.priority}, WeightsApart(*front.lane, *each.lane),
                       next.size());
    next.push_back(each);
    return room.LookPast(*each.lane);
  });
  rules.budget.Visit(looks / kLooksInVisit);
  std::ranges::sort(order);

  std::vector<size_t> places;
  for (const auto& [priority, apart, place] : order) {
    if (places.size() + 1 >= rules.max_jobs) break;
    if (!room.Fits(next[place]) || !rules.admits(next[place].ticket)) continue;
    room.Take(*next[place].lane);
    places.push_back(place);
  }
  std::ranges::sort(places);
  std::vector<LaneTicket> chosen;
  chosen.reserve(places.size());
  for (const size_t place : places) chosen.push_back(next[place]);
  if (shares_.size() == 1) return chosen;
  MoveToBack(ShareOf(*front.lane, front.ticket), front.ticket.priority);
  for (const auto& [lane, ticket] : chosen) MoveToBack(ShareOf(*lane, ticket), ticket.priority);
  return chosen;
}

void BatchGroup::StartGathering(const Lane& lane, uint64_t id) {
  gathering_.insert(id);
  for (const Claim& claim : lane.claims())
    gathered_weights_[claim.bucket->pool().name()] += claim.weight;
}

void BatchGroup::StopGathering(const Lane& lane, uint64_t id) {
  gathering_.erase(id);
  for (const Claim& claim : lane.claims())
    gathered_weights_[claim.bucket->pool().name()] -= claim.weight;
}

double BatchGroup::Gathered(const BatchSettings& settings) const {
  return FillOf(settings, gathering_.size(), [&](const std::string& pool) {
    const auto found = gathered_weights_.find(pool);
    return found == gathered_weights_.end() ? 0 : found->second;
  });
}

BatchGroup::Share& BatchGroup::ShareOf(const Lane& lane, const Ticket& ticket) {
  const auto found = shares_.find(std::tie(lane.tenant(), ticket.priority));
  return found != shares_.end() ? found->second : shares_[{lane.tenant(), ticket.priority}];
}

void BatchGroup::MoveToBack(Share& share, int32_t priority) {
  by_turn_.erase(share.turn);
  share.turn = {-int64_t{priority}, ++last_turn_};
  by_turn_.emplace(share.turn, &share);
}

void BatchGroup::VisitInTurns(const Rules& rules,
                              absl::FunctionRef<bool(const LaneTicket&)> visit) const {
  struct Cursor {
    const Share* share;
    decltype(Share::tickets)::const_iterator next;
    uint32_t weight;
  };
  std::deque<Cursor> again;  // Those of one priority that have had a turn, and have more tickets.
  for (auto fresh = by_turn_.begin(); fresh != by_turn_.end() || !again.empty();) {
    if (again.empty() ||
        (fresh != by_turn_.end() && fresh->first.first == again.front().share->turn.first)) {
      const Share& share = *(fresh++)->second;
      const auto first = share.tickets.begin();
      again.push_front({&share, first, rules.tenant_weight(first->first)});
    }
    Cursor cursor = again.front();
    again.pop_front();
    const auto end = cursor.share->tickets.end();
    for (uint32_t i = 0; i < cursor.weight && cursor.next != end; ++i, ++cursor.next) {
      if (!visit({cursor.next->second, cursor.next->first})) return;
    }
    if (cursor.next != end) again.push_back(cursor);
  }
}

uint32_t WeightOn(const Lane& lane, const Bucket& bucket) {
  for (const Claim& claim : lane.claims()) {
    if (claim.bucket.get() == &bucket) return claim.weight;
  }
  return 0;
}

uint64_t WeightOn(const Lane& lane, const std::string& pool) {
  uint64_t weight = 0;
  for (const Claim& claim : lane.claims()) {
    if (claim.bucket->pool().name() == pool) weight += claim.weight;
  }
  return weight;
}

double FillOf(const BatchSettings& settings, size_t jobs,
              absl::FunctionRef<uint64_t(const std::string& pool)> weight_on) {
  double fill = static_cast<double>(jobs) / settings.max;
  for (const auto& [pool, most] : settings.max_weight)
    fill = std::max(fill, static_cast<double>(weight_on(pool)) / most);
  return std::min(fill, 1.0);
}

}  // namespace weir::core

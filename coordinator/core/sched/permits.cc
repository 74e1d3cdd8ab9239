#include "coordinator/core/sched/permits.h"

#include <algorithm>
#include <utility>

#include "coordinator/core/sched/pools.h"

namespace weir::core {

// The rate or the pool's keys may have changed meanwhile. Only what was paid comes back.
void Permit::Settle(uint64_t paid, uint64_t used) const {
  used < paid ? bucket->Refund(paid - used, interval) : bucket->Current().Spend(used - paid);
}

std::span<const Permit> Permits::Take(uint64_t token, const Lane& lane, Duration waited,
                                      uint32_t jobs, std::span<const uint32_t> weights) {
  if (lane.claims().empty()) return {};
  Prefetch(token + 2);  // Tokens are taken in order.
  auto& permits = held_[token];
  for (const Claim& claim : lane.claims()) {
    Bucket& bucket = *claim.bucket;
    bucket.pool().activity.OnGrant(now_, waited, bucket.pool().used() == 0);
    const bool probe = bucket.tripped();
    uint32_t largest = claim.weight;
    uint64_t sum = weights.empty() ? uint64_t{claim.weight} * jobs : 0;
    for (size_t i = permits.size(); i < weights.size(); i += lane.claims().size()) {
      largest = std::max(largest, weights[i]);
      sum += weights[i];
    }
    bucket.Hold(largest, probe);
    bucket.Spend(sum);
    permits.push_back({claim.bucket, largest, probe, bucket.used(), bucket.settings().interval});
  }
  return permits;
}

void Permits::AddStored(uint64_t token, Handle<Bucket> bucket, uint32_t weight, bool probe) {
  bucket->Hold(weight, probe);
  const uint64_t level = bucket->used();
  const std::chrono::nanoseconds interval = bucket->settings().interval;
  held_[token].push_back({std::move(bucket), weight, probe, level, interval});
}

void Permits::FreeAll(uint64_t token) {
  const auto found = held_.find(token);
  if (found == held_.end()) return;
  for (const Permit& permit : found->second) {
    permit.bucket->Free(permit.weight, permit.probe);
  }
  held_.erase(found);
}

Time Permits::FreeAfterLinger(uint64_t token, Time released_at) {
  const auto found = held_.find(token);
  if (found == held_.end()) return kNever;
  Time next = kNever;
  for (Permit& permit : std::exchange(found->second, {})) {
    const Time until = released_at + permit.bucket->settings().linger;
    if (until <= now_) {
      permit.bucket->Free(permit.weight, permit.probe);
    } else {
      found->second.push_back(std::move(permit));
      next = std::min(next, until);
    }
  }
  if (next == kNever) held_.erase(found);
  return next;
}

std::span<const Permit> Permits::Of(uint64_t token) const {
  const auto found = held_.find(token);
  return found == held_.end() ? std::span<const Permit>() : found->second;
}

}  // namespace weir::core

#pragma once

#include <chrono>
#include <cstdint>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "coordinator/core/sched/lane.h"

namespace weir::core {

// Some weight of a bucket, held by a grant.
struct Permit {
  Handle<Bucket> bucket;
  uint32_t weight = 0;
  bool probe = false;                   // It was taken while the breaker was not closed.
  uint64_t level = 0;                   // What the bucket had in use just after.
  std::chrono::nanoseconds interval{};  // Of the rate that it paid. Zero if there was none.

  // The work really used `used`, and had paid for `paid`.
  void Settle(uint64_t paid, uint64_t used) const;
};

// The permits that are held, by the token of their grant. What a bucket has in use is the sum of
// its permits here.
class Permits {
 public:
  explicit Permits(const Time& now) : now_(now) {}

  // Takes all of a lane's claims, in their order, for a ticket that had `waited`. For several
  // `jobs` it holds the largest weight of each, and pays the sum. `weights` has those, job by job,
  // unless they are all the lane's.
  std::span<const Permit> Take(uint64_t token, const Lane& lane, Duration waited, uint32_t jobs,
                               std::span<const uint32_t> weights);
  // One that was held before a restart. Its rate has been paid.
  void AddStored(uint64_t token, Handle<Bucket> bucket, uint32_t weight, bool probe);

  void FreeAll(uint64_t token);
  // Frees those whose pool's `linger` has passed since `released_at`. Returns when the next one's
  // will have, or kNever if none is left.
  Time FreeAfterLinger(uint64_t token, Time released_at);

  // They last until permits are next taken or freed.
  std::span<const Permit> Of(uint64_t token) const;
  // Starts to bring them into the processor's cache.
  void Prefetch(uint64_t token) const { held_.prefetch(token); }
  // How many grants hold any.
  size_t size() const { return held_.size(); }

 private:
  const Time& now_;
  absl::flat_hash_map<uint64_t, absl::InlinedVector<Permit, 2>> held_;
};

}  // namespace weir::core

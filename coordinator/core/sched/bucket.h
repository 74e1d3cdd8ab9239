#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <string>

#include "common/pool_settings.h"
#include "coordinator/core/sched/ticket.h"
#include "coordinator/core/sched/wait_list.h"
#include "coordinator/core/tables/bucket_states.h"
#include "coordinator/core/tables/handle.h"
#include "coordinator/core/tables/timers.h"

namespace weir::core {

class Pool;
class SetKey;

// Why a bucket refuses a claim. It checks them in this order.
enum class Block : uint8_t { kNone, kPaused, kTooHeavy, kOpen, kProbing, kFull, kRate, kReserved };

// Whether the claim only has to wait for permits that others hold, or for its rate.
constexpr bool IsContention(Block block) {
  return block == Block::kFull || block == Block::kRate || block == Block::kReserved;
}

struct Refusal {
  Block block = Block::kNone;
  Time until = kNever;  // If time alone will lift it.

  explicit operator bool() const { return block != Block::kNone; }
};

// The permits of a pool, or of one key of a `per_key` pool: how many are held, and its rate,
// breaker and working limit. It stores whatever must outlast a restart as it changes, and wakes its
// wait list whenever it may have gained room.
//
// Its answers follow its pool's settings as they are now, so a change of those is in force at once
// however many keys there are.
class Bucket : public Counted {
 public:
  Bucket(uint64_t id, Pool& pool, std::string key);
  ~Bucket();

  // `asker` is a ticket's id, or 0. If it refuses a weight, it refuses every heavier one.
  Refusal Check(uint32_t weight, uint64_t asker = 0) const;
  // For a batch whose front job it has not refused: the most weight that the batch may hold, and
  // the most that it may spend. Like any claim, that is at most a whole period's rate.
  struct Room {
    uint64_t to_hold = 0;
    uint64_t to_spend = 0;
  };
  Room RoomFor(uint64_t asker) const;
  // Sets its timer, if time will lift the refusal.
  void WakeWhenLifted(const Refusal& refusal);

  // Counts a new grant against the rate.
  void Spend(uint64_t weight);
  // Gives back weight that was paid when the rate had this interval.
  void Refund(uint64_t weight, std::chrono::nanoseconds interval);
  // A probe is a grant made while the breaker is not closed.
  void Hold(uint32_t weight, bool probe);
  void Free(uint32_t weight, bool probe);
  void CountQueued(int64_t change);

  // How an attempt ended. `level` is what was in use just after its grant.
  void OnSuccess(bool probe);
  void OnFailure() { streak_ = 0; }
  void OnOverload(uint64_t level, bool probe, Duration retry_after);

  // For people: no decision depends on these.
  void NoteAttempt(bool failed, bool blamed, Duration held);
  uint32_t recent_attempts() const { return recent_attempts_; }
  uint32_t recent_failures() const { return std::popcount(failures_); }
  bool IsTroubled() const { return failures_ != 0 || tripped() || IsLowered(); }
  // Zero until an attempt has ended.
  double usual_seconds() const { return usual_seconds_; }

  void Load(const BucketState& state);
  // Brings its stored state into line with new settings, and wakes what waits for it.
  void Reconfigure();
  // When there will be nothing worth remembering, if the bucket is left alone from now on.
  Time RestsAt() const;
  void OnUnused();

  Pool& pool() const { return pool_; }
  const std::string& key() const { return key_; }
  // "gpu" or "host:example.com".
  std::string Name() const;
  const PoolSettings& settings() const;

  // Without `per_key` these are the whole pool's, as grants may remain from when it had keys.
  uint64_t used() const;
  uint64_t permits() const;  // How many claims make that up.
  Bucket& Current();         // Where its permits count.
  uint64_t queued() const { return queued_; }

  uint32_t working_limit() const;
  bool IsLowered() const { return working_limit() < settings().limit; }
  bool tripped() const { return state_.open_until != Time() && settings().breaker_failures; }
  Time open_until() const { return state_.open_until; }
  bool asked() const { return state_.asked; }

  Timer timer;  // For a refusal's end while it is in use, and for its own end while it is not.
  WaitList wait_list;

  // Kept by Reservations.
  struct Reservation {
    uint64_t ticket = 0;
    uint32_t weight = 0;
  } reservation;
  Rank last_granted;
  std::string last_tenant;

 private:
  friend class Pool;

  Time now() const;
  std::chrono::nanoseconds Cost(uint64_t weight) const;
  Time RateAllowsAt(uint64_t weight) const;
  void FollowSettings();
  void SetWorkingLimit(uint32_t limit);
  void Save();

  Pool& pool_;
  const std::string key_;
  const SetKey* set_;  // Null unless an operator has set its key.
  uint64_t used_ = 0;
  uint64_t queued_ = 0;
  uint64_t permits_ = 0;
  uint32_t probes_ = 0;

  BucketState state_;
  BucketState stored_;
  std::chrono::nanoseconds interval_;  // At which the allowance in `state_` is being refilled.
  uint32_t successes_to_raise_ = 0;
  uint32_t streak_ = 0;
  uint16_t failures_ = 0;  // A bit for each recent attempt.
  uint8_t recent_attempts_ = 0;
  bool blamed_ = false;  // For the last attempt. Only then is an idle key kept, to be shown.
  bool listed_as_troubled_ = false;
  float usual_seconds_ = 0;

  // Where its pool lists it by load.
  uint32_t load_class_ = 0;
  uint32_t load_place_ = 0;
};

}  // namespace weir::core

#include "coordinator/core/sched/bucket.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/sched/pools.h"

namespace weir::core {
namespace {

using std::chrono::nanoseconds;

// Trying one more permit costs one refusal if the upstream is at its capacity. Waiting this many
// successes after each refusal keeps those under 3%.
constexpr uint32_t kSuccessesAfterOverload = 40;

}  // namespace

Bucket::Bucket(uint64_t id, Pool& pool, std::string key)
    : timer(id),
      pool_(pool),
      key_(std::move(key)),
      set_(pool.FindSetKey(key_)),
      interval_(settings().interval) {}

Bucket::~Bucket() = default;

Refusal Bucket::Check(uint32_t weight, uint64_t asker) const {
  const PoolSettings& own = settings();
  const uint64_t held = used();
  if (pool_.spec().paused) return {Block::kPaused};
  if (weight > own.Heaviest()) return {Block::kTooHeavy};
  if (tripped() && now() < state_.open_until) return {Block::kOpen, state_.open_until};
  if (tripped() && probes_ > 0) return {Block::kProbing};
  if (held > 0 && held + weight > working_limit()) return {Block::kFull};
  if (now() < RateAllowsAt(weight)) return {Block::kRate, RateAllowsAt(weight)};
  if (reservation.ticket == 0 || reservation.ticket == asker) return {};

  const uint64_t both = uint64_t{weight} + reservation.weight;
  const bool rated = own.interval > nanoseconds::zero();
  if (held + both > working_limit() || (rated && both > own.burst)) return {Block::kReserved};
  if (now() < RateAllowsAt(both)) return {Block::kReserved, RateAllowsAt(both)};
  return {};
}

Bucket::Room Bucket::RoomFor(uint64_t asker) const {
  if (tripped()) return {};  // A probe goes alone.
  const PoolSettings& own = settings();
  const uint64_t reserved = reservation.ticket == asker ? 0 : reservation.weight;
  const auto less = [](uint64_t whole, uint64_t part) { return whole - std::min(whole, part); };
  const uint64_t to_hold = less(working_limit(), used() + reserved);
  if (own.interval == nanoseconds::zero()) return {to_hold, UINT64_MAX};
  if (reserved == 0) return {to_hold, std::max(own.per_period, own.burst)};
  const nanoseconds owed = std::max(state_.refilled_at - now().time_since_epoch(), nanoseconds());
  const auto spent = static_cast<uint64_t>((owed + own.interval - nanoseconds(1)) / own.interval);
  return {to_hold, less(own.burst, spent + reserved)};
}

void Bucket::WakeWhenLifted(const Refusal& refusal) {
  pool_.owner_.timers_.Set(*this, std::min(timer.due(), refusal.until));
}

nanoseconds Bucket::Cost(uint64_t weight) const {
  const nanoseconds interval = settings().interval;
  const auto most = static_cast<uint64_t>(nanoseconds(kForever) / interval);
  return interval * static_cast<int64_t>(std::min(weight, most));
}

// A claim heavier than the burst waits for a whole allowance, and then leaves it in debt.
Time Bucket::RateAllowsAt(uint64_t weight) const {
  const PoolSettings& own = settings();
  if (own.interval == nanoseconds::zero()) return {};
  const uint64_t spare = own.burst - std::min<uint64_t>(weight, own.burst);
  return Time(std::chrono::ceil<Duration>(state_.refilled_at - Cost(spare)));
}

void Bucket::Spend(uint64_t weight) {
  if (settings().interval == nanoseconds::zero()) return;
  FollowSettings();
  const nanoseconds since_epoch = now().time_since_epoch();
  state_.refilled_at = std::min<nanoseconds>(
      std::max(state_.refilled_at, since_epoch) + Cost(weight), since_epoch + kForever);
  Save();
}

void Bucket::Refund(uint64_t weight, nanoseconds interval) {
  const nanoseconds own = settings().interval;
  if (own == nanoseconds::zero()) return;
  FollowSettings();
  state_.refilled_at = std::max<nanoseconds>(state_.refilled_at, now().time_since_epoch()) -
                       Cost(weight) / own * std::min(own, interval);
  Save();
  wait_list.WakeAll();
}

void Bucket::Hold(uint32_t weight, bool probe) {
  used_ += weight;
  pool_.used_ += weight;
  if (probe) ++probes_;
  ++permits_;
  ++pool_.permits_;
  pool_.ListByLoad(*this);
}

void Bucket::Free(uint32_t weight, bool probe) {
  used_ -= weight;
  pool_.used_ -= weight;
  if (probe) --probes_;
  --permits_;
  --pool_.permits_;
  pool_.ListByLoad(*this);
  wait_list.WakeAll();
  if (Bucket* whole = pool_.Whole()) whole->wait_list.WakeAll();  // If this key is a leftover.
}

void Bucket::CountQueued(int64_t change) {
  queued_ += change;
  pool_.ListByLoad(*this);
}

void Bucket::OnSuccess(bool probe) {
  streak_ = 0;
  if (state_.open_until == Time() && state_.lowered_limit == 0) return;
  FollowSettings();
  // Only a probe closes the breaker: other grants were made before it opened, and prove nothing.
  if (probe && now() >= state_.open_until) state_.open_until = {};
  if (IsLowered() && successes_to_raise_ > 1) {
    --successes_to_raise_;
  } else if (IsLowered()) {
    successes_to_raise_ = working_limit() + 1;
    SetWorkingLimit(working_limit() + 1);
  }
  Save();
}

void Bucket::OnOverload(uint64_t level, bool probe, Duration retry_after) {
  FollowSettings();
  const PoolSettings& own = settings();
  if (own.adaptive_min) {
    // The upstream took less than the most that was in use while this attempt ran. Stepping just
    // below that, rather than by a factor, means that a volley of refusals doesn't overshoot.
    const uint64_t taken = std::min<uint64_t>(working_limit(), std::max(level, used()) - 1);
    const uint32_t least = std::min(*own.adaptive_min, own.limit);
    SetWorkingLimit(std::max({least, working_limit() / 2, static_cast<uint32_t>(taken)}));
    successes_to_raise_ = kSuccessesAfterOverload;
  }
  if (own.breaker_failures) {
    const bool asked = retry_after > Duration::zero();
    const bool trips = tripped() ? probe : ++streak_ >= *own.breaker_failures;
    const Time until = now() + (asked ? retry_after : own.open_for);
    if ((asked || trips) && until > state_.open_until) {
      state_.open_until = until;
      state_.asked = asked;
    }
  }
  Save();
}

void Bucket::NoteAttempt(bool failed, bool blamed, Duration held) {
  blamed_ = blamed;
  failures_ = failures_ << 1 | (failed ? 1 : 0);
  recent_attempts_ = std::min(recent_attempts_ + 1, std::numeric_limits<uint16_t>::digits);
  usual_seconds_ +=
      (std::chrono::duration<float>(held).count() - usual_seconds_) / recent_attempts_;
  pool_.ListIfTroubled(*this);
}

void Bucket::Load(const BucketState& state) {
  if (state.open_until != Time()) ++pool_.open_breakers_;
  state_ = stored_ = state;
  Reconfigure();
}

void Bucket::Reconfigure() {
  FollowSettings();
  Save();
  pool_.ListByLoad(*this);
  wait_list.WakeAll();
}

void Bucket::FollowSettings() {
  const PoolSettings& own = settings();
  // What is still owed is paid off at the new rate, if that is faster.
  const nanoseconds owed = state_.refilled_at - now().time_since_epoch();
  if (owed > nanoseconds::zero() && own.interval < interval_) {
    const double scale = 1.0 * own.interval / interval_;
    state_.refilled_at = now().time_since_epoch() + std::chrono::round<nanoseconds>(owed * scale);
  }
  interval_ = own.interval;
  SetWorkingLimit(working_limit());
  if (!own.breaker_failures) state_.open_until = {};
}

void Bucket::SetWorkingLimit(uint32_t limit) {
  state_.lowered_limit = limit < settings().limit ? limit : 0;
}

void Bucket::Save() {
  pool_.ListIfTroubled(*this);
  pool_.activity.SetLimit(now(), pool_.WorkingLimit());
  BucketState worth_keeping = state_;
  if (state_.refilled_at <= now().time_since_epoch()) worth_keeping.refilled_at = {};
  worth_keeping.asked = tripped() && state_.asked;
  if (worth_keeping == stored_) return;
  if (stored_.open_until != Time()) --pool_.open_breakers_;
  stored_ = worth_keeping;
  if (stored_.open_until != Time()) ++pool_.open_breakers_;
  pool_.owner_.states_.Set(pool_.name(), key_, stored_);
}

Time Bucket::RestsAt() const {
  const bool wary = tripped() || streak_ > 0 || IsLowered() || blamed_;
  return std::max(Time(std::chrono::ceil<Duration>(state_.refilled_at)),
                  wary ? std::max(now(), state_.open_until) + kForgetIdleKeyAfter : now());
}

void Bucket::OnUnused() { pool_.Rest(*this); }

std::string Bucket::Name() const {
  return key_.empty() ? pool_.name() : pool_.name() + ":" + Escape(Shorten(key_, 100));
}

const PoolSettings& Bucket::settings() const {
  const PoolSpec& spec = pool_.spec();
  return spec.overrides.empty() && set_ == nullptr ? spec.settings : pool_.SettingsOf(key_, set_);
}

uint64_t Bucket::used() const { return pool_.spec().per_key ? used_ : pool_.used(); }

uint64_t Bucket::permits() const { return pool_.spec().per_key ? permits_ : pool_.permits_; }

Bucket& Bucket::Current() { return pool_.Whole() != nullptr ? *pool_.Whole() : *this; }

uint32_t Bucket::working_limit() const {
  const PoolSettings& own = settings();
  if (state_.lowered_limit == 0 || !own.adaptive_min) return own.limit;
  return std::min(std::max(state_.lowered_limit, *own.adaptive_min), own.limit);
}

Time Bucket::now() const { return pool_.owner_.now_; }

}  // namespace weir::core

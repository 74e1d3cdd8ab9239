#include "coordinator/cluster/tenure.h"

#include <algorithm>
#include <set>

#include "common/limits.h"

namespace weir::cluster {

void Tenure::OnAppending(const Position& next, Time now) {
  const std::lock_guard lock(mutex_);
  next_ = next;
  give_up_at_ = now + kAppendPatience;
}

void Tenure::OnAppended(Time began) {
  const std::lock_guard lock(mutex_);
  last_ = next_;
  confirmed_at_ = std::max(confirmed_at_, began);
}

bool Tenure::ShouldRetry(Time now) const {
  const std::lock_guard lock(mutex_);
  return !deposed_ && now < give_up_at_;
}

bool Tenure::ShouldAsk(Time now) const {
  const std::lock_guard lock(mutex_);
  return now >= confirmed_at_ + 2 * kBeatEvery && now >= asked_at_ + kBeatEvery &&
         !RivalsLocked().empty();
}

std::vector<std::string> Tenure::rivals() const {
  const std::lock_guard lock(mutex_);
  return RivalsLocked();
}

std::vector<std::string> Tenure::RivalsLocked() const {
  if (last_.replicas().empty() || next_.replicas().empty()) return {};
  std::set<std::string> all(last_.replicas().begin(), last_.replicas().end());
  all.insert(next_.replicas().begin(), next_.replicas().end());
  all.erase(address_);
  return {all.begin(), all.end()};
}

void Tenure::OnAnswers(Time asked_at, const std::vector<store::Answer>& answers, Time now) {
  const std::lock_guard lock(mutex_);
  asked_at_ = asked_at;
  std::set<std::string> confirming;
  for (const store::Answer& answer : answers) {
    deposed_ |= answer.presence().seen().term() > next_.term();
    if (answer.has_latest_term() && answer.latest_term() <= last_.term()) {
      confirming.insert(answer.presence().address());
    }
  }
  const std::vector<std::string> rivals = RivalsLocked();
  if (rivals.empty() || !std::ranges::includes(confirming, rivals)) return;
  confirmed_at_ = std::max(confirmed_at_, asked_at);
  give_up_at_ = now + kAppendPatience;
}

Time Tenure::confirmed_at() const {
  const std::lock_guard lock(mutex_);
  return confirmed_at_;
}

bool Tenure::IsAppending() const {
  const std::lock_guard lock(mutex_);
  return next_.index() != last_.index();
}

}  // namespace weir::cluster

#include "coordinator/loop/inbox.h"

#include <utility>

#include "common/limits.h"

namespace weir::loop {

absl::Status StoppingError() { return absl::UnavailableError("the coordinator is stopping"); }

bool Inbox::Push(core::Command command) {
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return false;
    // A later renewal says all that an earlier one did, so a stalled disk doesn't pile them up.
    const size_t place = std::holds_alternative<core::Renew>(command.request)
                             ? renewals_.emplace(command.from, commands_.size()).first->second
                             : commands_.size();
    if (place == commands_.size()) {
      commands_.push_back(std::move(command));
    } else {
      commands_[place] = std::move(command);
    }
  }
  arrived_.notify_one();
  return true;
}

absl::Status Inbox::Offer(core::Command command, size_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return StoppingError();
    if (waiting_bytes_ + taken_bytes_ > kMaxUncommittedBytes) {
      return absl::ResourceExhaustedError(
          "requests are arriving faster than the coordinator's disk takes them; retry later");
    }
    waiting_bytes_ += bytes;
    calls_.push_back({std::move(command), bytes});
  }
  arrived_.notify_one();
  return absl::OkStatus();
}

void Inbox::Withdraw(core::CallId call) {
  const std::lock_guard lock(mutex_);
  calls_.push_back({{call, core::Hangup()}});
  arrived_.notify_one();
}

void Inbox::Close(core::Command last) {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  commands_.push_back(std::move(last));
  arrived_.notify_one();
}

Inbox::Round Inbox::Take(Time deadline) {
  std::unique_lock lock(mutex_);
  taken_bytes_ = 0;
  arrived_.wait_until(lock, std::min(deadline, SteadyNow() + std::chrono::hours(1)),
                      [&] { return !commands_.empty() || !calls_.empty(); });
  for (size_t taken = 0; taken < kMaxCallsPerRound && !calls_.empty(); ++taken) {
    taken_bytes_ += calls_.front().bytes;
    commands_.push_back(std::move(calls_.front().command));
    calls_.pop_front();
  }
  waiting_bytes_ -= taken_bytes_;
  renewals_.clear();
  return {std::exchange(commands_, {}), {SteadyNow(), WallNow()}, closed_};
}

core::ConfigPtr Inbox::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

void Inbox::set_config(core::ConfigPtr config) {
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
}

}  // namespace weir::loop

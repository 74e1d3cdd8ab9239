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

void Inbox::PushOrDrop(core::Command command, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (closed_ || droppable_bytes_ + bytes > kRoundBytes) return;
  droppable_bytes_ += bytes;
  commands_.push_back(std::move(command));
  arrived_.notify_one();
}

absl::Status Inbox::Offer(core::Command command, size_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return StoppingError();
    const bool submits = std::holds_alternative<core::Submit>(command.request);
    Queue& queue = submits ? submissions_ : others_;
    if (queue.waiting_bytes + queue.taken_bytes > kMaxUncommittedBytes) {
      return absl::ResourceExhaustedError(
          "requests are arriving faster than the coordinator's disk takes them; retry later");
    }
    if (submits) submitters_.insert(command.from);
    queue.waiting_bytes += bytes;
    queue.calls.push_back({std::move(command), bytes});
  }
  arrived_.notify_one();
  return absl::OkStatus();
}

void Inbox::Withdraw(core::CallId call) {
  const std::lock_guard lock(mutex_);
  Queue& queue = submitters_.contains(call) ? submissions_ : others_;
  queue.calls.push_back({{call, core::Hangup()}});
  arrived_.notify_one();
}

void Inbox::Close(core::Command last) {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  commands_.push_back(std::move(last));
  arrived_.notify_one();
}

void Inbox::Queue::TakeInto(std::vector<core::Command>& round) {
  for (size_t taken = 0; taken < kMaxCallsPerRound && taken_bytes < kRoundBytes && !calls.empty();
       ++taken) {
    taken_bytes += calls.front().bytes;
    round.push_back(std::move(calls.front().command));
    calls.pop_front();
  }
  waiting_bytes -= taken_bytes;
}

void Inbox::Wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  arrived_.notify_one();
}

Inbox::Round Inbox::Take(Time deadline, bool in_flight) {
  std::unique_lock lock(mutex_);
  if (!in_flight) submissions_.taken_bytes = others_.taken_bytes = 0;
  arrived_.wait_until(lock, std::min(deadline, SteadyNow() + std::chrono::hours(1)), [&] {
    return !commands_.empty() ||
           (in_flight ? woken_ : !submissions_.calls.empty() || !others_.calls.empty());
  });
  woken_ = false;
  if (!in_flight) {
    others_.TakeInto(commands_);
    const size_t first = commands_.size();
    submissions_.TakeInto(commands_);
    for (size_t i = first; i < commands_.size(); ++i) submitters_.erase(commands_[i].from);
  }
  renewals_.clear();
  droppable_bytes_ = 0;
  return {std::exchange(commands_, {}), {SteadyNow(), WallNow()}, closed_};
}

ConfigPtr Inbox::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

void Inbox::set_config(ConfigPtr config) {
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
}

}  // namespace weir::loop

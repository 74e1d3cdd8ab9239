#include "coordinator/loop/inbox.h"

#include <utility>

#include "common/host_memory.h"
#include "common/limits.h"

namespace weir::loop {

absl::Status StoppingError() { return absl::UnavailableError("the coordinator is stopping"); }

Inbox::Inbox()
    : output_memory_(std::make_shared<core::Feeds::Memory>(
          ScaledToHost(kMaxUnstoredOutputBytes, kLeastUnreadBytes))) {}

void Inbox::Entries::Add(core::Command command, size_t bytes) {
  waiting_bytes += bytes;
  entries.push_back({std::move(command), bytes});
}

bool Inbox::Push(core::Command command) {
  std::unique_lock lock(mutex_);
  if (closed_) return false;
  if (!std::holds_alternative<core::Renew>(command.request)) {
    queues_[kFromStreams].Add(std::move(command), 0);
  } else if (const auto [place, is_new] = renewal_of_.emplace(command.from, renewals_.size());
             is_new) {
    renewals_.push_back(std::move(command));
  } else {
    // A later renewal says all that an earlier one did, so a stalled disk doesn't pile them up.
    renewals_[place->second] = std::move(command);
  }
  const bool wakes = wanted_ != Wanted::kNothing;
  lock.unlock();
  if (wakes) arrived_.notify_one();
  return true;
}

void Inbox::PushOrDrop(core::Command command, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (closed_ || queues_[kFromStreams].waiting_bytes + bytes > kMaxReportBytes) return;
  queues_[kFromStreams].Add(std::move(command), bytes);
  arrived_.notify_one();
}

absl::Status Inbox::Offer(core::Command command, size_t bytes) {
  std::unique_lock lock(mutex_);
  if (closed_) return StoppingError();
  const bool submits = std::holds_alternative<core::Submit>(command.request);
  Entries& queue = queues_[submits ? kSubmissions : kCalls];
  if (queue.waiting_bytes + queue.popped_bytes >
      ScaledToHost(kMaxUncommittedBytes, kLeastBufferBytes)) {
    return absl::ResourceExhaustedError(
        "requests are arriving faster than the coordinator's disk takes them; retry later");
  }
  if (submits) submitters_.insert(command.from);
  queue.Add(std::move(command), bytes);
  const bool wakes = wanted_ == Wanted::kAll || (submits && wanted_ == Wanted::kAllButCalls);
  lock.unlock();
  if (wakes) arrived_.notify_one();
  return absl::OkStatus();
}

void Inbox::Withdraw(core::CallId call) {
  const std::lock_guard lock(mutex_);
  queues_[submitters_.contains(call) ? kSubmissions : kCalls].Add({call, core::Hangup()}, 0);
  arrived_.notify_one();
}

void Inbox::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  queues_[kFromStreams].Add({0, core::PrepareStop()}, 0);
  arrived_.notify_one();
}

bool Inbox::Await(Time deadline, Wanted wanted) {
  const auto has = [&](Queue queue) { return !queues_[queue].entries.empty(); };
  std::unique_lock lock(mutex_);
  wanted_ = wanted;
  const bool arrived = arrived_.wait_until(lock, deadline, [&] {
    return std::exchange(woken_, false) ||
           (wanted != Wanted::kNothing &&
            (has(kFromStreams) || has(kSubmissions) || !renewals_.empty())) ||
           (wanted == Wanted::kAll && has(kCalls));
  });
  wanted_ = Wanted::kNothing;
  return arrived;
}

void Inbox::Wake() {
  std::unique_lock lock(mutex_);
  woken_ = true;
  lock.unlock();
  arrived_.notify_one();
}

Inbox::Arrivals Inbox::Look(absl::FunctionRef<core::Now()> clocks, bool in_flight) {
  const std::lock_guard lock(mutex_);
  renewal_of_.clear();
  Arrivals arrivals{.now = clocks(), .renewals = std::exchange(renewals_, {})};
  arrivals.waiting[kFromStreams] = queues_[kFromStreams].entries.size();
  for (const Queue queue : {kCalls, kSubmissions}) {
    if (in_flight && queue == kCalls) continue;
    if (!in_flight) queues_[queue].popped_bytes = 0;
    arrivals.waiting[queue] = std::min(queues_[queue].entries.size(), kMaxCallsPerRound);
  }
  return arrivals;
}

core::Command Inbox::Pop(Queue queue) {
  const std::lock_guard lock(mutex_);
  Entries& from = queues_[queue];
  Entry first = std::move(from.entries.front());
  from.entries.pop_front();
  from.waiting_bytes -= first.bytes;
  from.popped_bytes += first.bytes;
  if (queue == kSubmissions) submitters_.erase(first.command.from);
  return std::move(first.command);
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

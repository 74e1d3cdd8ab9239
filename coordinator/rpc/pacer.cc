#include "coordinator/rpc/pacer.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace weir::rpc {
namespace {

constexpr unsigned kWritesPerSecondOfCore = 2'500;
constexpr int kWritesInBurst = 32;

}  // namespace

Pacer::Pacer()
    : interval_(
          Duration(std::chrono::seconds(1)) /
          (kWritesPerSecondOfCore * std::clamp(std::thread::hardware_concurrency(), 1U, 16U))),
      thread_(std::bind_front(&Pacer::RunQueued, this)) {}

void Pacer::Run(std::function<void()> write) {
  std::unique_lock lock(mutex_);
  if (queue_.empty() && TakeTurn()) {
    lock.unlock();
    return write();
  }
  queue_.push_back(std::move(write));
  if (queue_.size() == 1) queued_.notify_one();
}

bool Pacer::TakeTurn() {
  const Time now = SteadyNow();
  if (rested_at_ > now + kWritesInBurst * interval_) return false;
  rested_at_ = std::max(rested_at_, now) + interval_;
  return true;
}

void Pacer::RunQueued(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (queued_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    std::function<void()> write;
    if (TakeTurn()) {
      write = std::move(queue_.front());
      queue_.pop_front();
    }
    lock.unlock();
    write ? write() : std::this_thread::sleep_for(kWritesInBurst / 4 * interval_);
    lock.lock();
  }
}

}  // namespace weir::rpc

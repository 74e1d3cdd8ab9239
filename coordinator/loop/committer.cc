#include "coordinator/loop/committer.h"

#include <utility>

namespace weir::loop {

Committer::Committer(std::function<bool()> commit, std::function<void()> ended)
    : commit_(std::move(commit)),
      ended_(std::move(ended)),
      thread_(std::bind_front(&Committer::Run, this)) {}

void Committer::Start() {
  std::unique_lock lock(mutex_);
  wanted_ = true;
  lock.unlock();
  changed_.notify_all();
}

bool Committer::HasEnded() {
  const std::lock_guard lock(mutex_);
  return outcome_.has_value();
}

bool Committer::Wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return outcome_.has_value(); });
  return std::exchange(outcome_, std::nullopt).value();
}

void Committer::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return std::exchange(wanted_, false); })) {
    lock.unlock();
    const bool outcome = commit_();
    lock.lock();
    outcome_ = outcome;
    lock.unlock();
    changed_.notify_all();
    ended_();
    lock.lock();
  }
}

}  // namespace weir::loop

#include "worker/threads.h"

#include <utility>

namespace weir {
namespace {

constexpr Duration kQuick = std::chrono::microseconds(20);
constexpr Duration kPatience = std::chrono::milliseconds(1);

}  // namespace

Threads::~Threads() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  summoned_.notify_all();
  while (!threads_.empty()) {
    std::thread thread = std::move(threads_.back());
    threads_.pop_back();
    lock.unlock();
    thread.join();
    lock.lock();
  }
}

void Threads::Run(std::vector<std::function<void()>> tasks) {
  const std::lock_guard lock(mutex_);
  const Time now = SteadyNow();
  for (std::function<void()>& task : tasks) tasks_.push_back({std::move(task), now});
  Summon();
}

// Only one thread is on its way at a time, and it summons the next if tasks remain. So slow tasks
// soon have a thread each.
void Threads::Summon() {
  if (tasks_.empty()) return;
  if (std::exchange(summoning_, true)) {
    if (busy_ == 0) needed_.notify_one();
  } else if (idle_ > 0) {
    summoned_.notify_one();
  } else {
    threads_.emplace_back([this] { Serve(); });
  }
}

void Threads::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    Time now = SteadyNow();
    while (busy_ > 0 && usual_ < kQuick && !tasks_.empty() &&
           now < tasks_.front().given_at + kPatience) {
      needed_.wait_until(lock, Time(tasks_.front().given_at + kPatience));
      now = SteadyNow();
    }
    summoning_ = false;
    ++busy_;
    while (!tasks_.empty()) {
      std::function<void()> task = std::move(tasks_.front().run);
      tasks_.pop_front();
      Summon();
      lock.unlock();
      std::exchange(task, nullptr)();
      const Time began = std::exchange(now, SteadyNow());
      lock.lock();
      usual_ += (std::min(now - began, kPatience / 4) - usual_) / 16;
    }
    --busy_;
    if (stopping_) return;
    ++idle_;
    summoned_.wait(lock);
    --idle_;
  }
}

}  // namespace weir

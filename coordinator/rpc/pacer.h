#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "common/clock.h"

namespace weir::rpc {

// Spaces out the writes to readers of output. A write costs far more than a chunk, so when there
// are many, each reader waits its turn and then gets several chunks at once. Thread-safe.
class Pacer {
 public:
  Pacer();

  // On this thread if there have been few lately, and otherwise later and in order.
  void Run(std::function<void()> write);

 private:
  bool TakeTurn();
  void RunQueued(const std::stop_token& stop);

  const Duration interval_;
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<std::function<void()>> queue_;
  Time rested_at_;  // When a whole burst will be allowed again.
  std::jthread thread_;
};

}  // namespace weir::rpc

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "common/clock.h"

namespace weir {

// Runs each task without waiting for any other to finish, on as few threads as that takes.
// While tasks are so quick that waking a thread costs more than running one, a task may wait for a
// busy thread, for up to a millisecond.
class Threads {
 public:
  // Waits for every task.
  ~Threads();

  void Run(std::vector<std::function<void()>> tasks);

 private:
  struct Task {
    std::function<void()> run;
    Time given_at;
  };

  void Summon();
  void Serve();

  std::mutex mutex_;
  std::condition_variable summoned_;
  std::condition_variable needed_;  // By the summoned thread, while it holds back.
  std::deque<Task> tasks_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  size_t busy_ = 0;
  std::chrono::nanoseconds usual_ =
      std::chrono::microseconds(100);  // How long tasks have lately taken.
  bool summoning_ = false;
  bool stopping_ = false;
};

}  // namespace weir

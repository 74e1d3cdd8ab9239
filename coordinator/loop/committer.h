#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace weir::loop {

// Commits on a thread of its own, one at a time.
class Committer {
 public:
  // `commit` returns whether it succeeded. `ended` is called once Wait would return at once.
  Committer(std::function<bool()> commit, std::function<void()> ended);

  void Start();
  bool HasEnded();
  // Returns what `commit` did.
  bool Wait();

 private:
  void Run(const std::stop_token& stop);

  const std::function<bool()> commit_;
  const std::function<void()> ended_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool wanted_ = false;
  std::optional<bool> outcome_;
  std::jthread thread_;
};

}  // namespace weir::loop

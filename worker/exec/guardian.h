#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "common/fd.h"
#include "worker/exec/keeper.h"

namespace weir {

// One run of the command, with every process that it starts. Dropping it kills them.
class Run {
 public:
  Run(Fd control, int guardian_socket)
      : control_(std::move(control)), guardian_socket_(guardian_socket) {}

  // Both are thread-safe. Stop sends SIGTERM to all the processes, and SIGKILL two seconds later.
  // Signal passes one to the command, unless it has had the same as a member of this process's
  // group.
  void Stop() const;
  void Signal(int signal) const;

  // Becomes readable when Wait would not block.
  int fd() const { return control_.get(); }
  // Returns once all the processes are gone.
  End Wait() const;

 private:
  Fd control_;
  int guardian_socket_;
};

// A second process that starts this one's commands, so that none of them outlives its permits:
//
// - If this process dies, the guardian kills the commands and calls `on_death`.
// - If the guardian dies, this process does the same, and exits.
// - If this process freezes, the commands are killed at the last time given to SetKillAt.
class Guardian {
 public:
  struct Options {
    std::vector<std::string> command;  // If it is empty, the guardian only reports a death.
    // Whether the command joins this process's group, and so shares its terminal.
    bool foreground = false;
    std::function<bool()> on_death;  // Returns whether the coordinator heard.
  };

  // It forks, so call it before this process has a second thread. Fails if there is no such
  // command.
  static absl::StatusOr<std::unique_ptr<Guardian>> Start(Options options);
  // Every Run must have ended. If the time given to SetKillAt is still to come, the coordinator has
  // not heard that, and the guardian stays behind to call `on_death` until it does.
  ~Guardian();

  void SetKillAt(std::chrono::steady_clock::time_point time) const;

  // Thread-safe. Each variable is NAME=VALUE, cut at any NUL, or a bare name to remove.
  absl::StatusOr<Run> Spawn(const std::vector<std::string>& environment,
                            const std::array<int, 3>& stdio) const;

 private:
  Guardian() = default;

  Fd socket_;
  std::atomic<int64_t>* kill_at_ = nullptr;  // Shared with the guardian and its keepers.
  std::shared_ptr<std::atomic<bool>> parted_ = std::make_shared<std::atomic<bool>>(false);
  std::thread watcher_;
};

}  // namespace weir

// A keeper is a process that runs one command at a time, and outlives every process that the
// command starts.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <string>
#include <vector>

namespace weir {

// Each byte that the worker writes to the control socket is a signal to pass to the command, or
// this: SIGTERM to the whole tree, and SIGKILL a little later. The keeper writes back an End.
inline constexpr char kStopOrder = 0;

struct End {
  // What became of the stdout of a command that exited with 0.
  enum Output : uint8_t {
    kWhole,
    kLeftOpen,  // A process that it left running was killed, and might have written more.
    kCut,       // A filter was killed before it had passed everything on.
  };

  int status = SIGKILL;  // As from waitpid.
  Output output = kWhole;
};

struct Errand {
  std::vector<std::string> command;
  std::vector<std::string> environment;  // NAME=VALUE, added to the keeper's own.
  int control = -1;
  pid_t group = 0;  // The process group to join, or 0 for a new session.
  const std::atomic<int64_t>* kill_at = nullptr;  // Microseconds on the steady clock.
};

// Call it in a child of `guardian` that is a subreaper, with the command's stdio in place and all
// signals blocked. It kills the tree at `kill_at`, or if the worker or the guardian goes.
End Keep(Errand& errand, pid_t guardian);

}  // namespace weir

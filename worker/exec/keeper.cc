#include "worker/exec/keeper.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "common/clock.h"
#include "common/limits.h"
#include "common/open_files.h"
#include "common/status.h"
#include "worker/exec/process_tree.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

// A renewal can bring `kill_at` forward, and wakes nobody.
constexpr Duration kRecheckEvery = 250ms;

[[noreturn]] void Exec(Errand& errand) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setpgid(0, errand.group);
  setrlimit(RLIMIT_NOFILE, &InheritedOpenFiles());
  signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (std::string& variable : errand.environment) putenv(variable.data());
  std::vector<char*> argv;
  argv.reserve(errand.command.size() + 1);
  for (std::string& word : errand.command) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  fmt::print(stderr, "{}\n", MessageOf(SystemError("cannot run " + errand.command[0])));
  _exit(127);
}

// Reaps whatever has ended, orphans included. Returns whether any process is left.
bool Reap(pid_t command, std::optional<int>& ended) {
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
    if (pid == command) ended = status;
  }
  return pid == 0;
}

// Returns the command's wait status, or nothing if it must be killed.
std::optional<int> Watch(pid_t command, const Errand& errand, pid_t guardian) {
  sigset_t wakers;
  sigemptyset(&wakers);
  sigaddset(&wakers, SIGCHLD);
  const int signals = signalfd(-1, &wakers, SFD_NONBLOCK);
  Time grace_ends = kNever;
  std::optional<int> ended;
  while (true) {
    // The grace is for the whole tree, since a wrapping shell dies of SIGTERM at once.
    const bool some_left = Reap(command, ended);
    if (ended && (!some_left || grace_ends == kNever)) return ended;
    const Duration left = std::min(grace_ends, TimeFromMicros(*errand.kill_at)) - SteadyNow();
    if (left <= 0s || getppid() != guardian) return ended;

    std::array<pollfd, 2> fds = {{{errand.control, POLLIN, 0}, {signals, POLLIN, 0}}};
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::min(left, kRecheckEvery));
    poll(fds.data(), fds.size(), static_cast<int>(wait.count()));
    for (signalfd_siginfo info{}; read(signals, &info, sizeof info) > 0;) continue;
    if (fds[0].revents == 0) continue;
    char order = 0;
    if (read(errand.control, &order, 1) != 1) return ended;
    if (order != kStopOrder) {
      if (!ended) kill(command, order);
    } else if (grace_ends == kNever) {
      grace_ends = SteadyNow() + kStopGrace;
      SignalDescendants(SIGTERM);
    }
  }
}

}  // namespace

void Keep(Errand errand, pid_t guardian) {
  prctl(PR_SET_NAME, "weir-keeper");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, SIGCHLD);
  const pid_t command = fork();
  if (command == 0) Exec(errand);
  if (command < 0) _exit(EXIT_FAILURE);
  const int status = Watch(command, errand, guardian).value_or(SIGKILL);
  KillDescendants();
  send(errand.control, &status, sizeof status, MSG_NOSIGNAL);
  _exit(EXIT_SUCCESS);
}

}  // namespace weir

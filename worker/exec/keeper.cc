#include "worker/exec/keeper.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <tuple>

#include "common/clock.h"
#include "common/limits.h"
#include "common/open_files.h"
#include "common/status.h"
#include "worker/exec/leftovers.h"
#include "worker/exec/process_tree.h"
#include "worker/exec/sentinel.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

// A renewal can bring `kill_at` forward, and wakes nobody.
constexpr Duration kRecheckEvery = 250ms;

// It may share the keeper's memory, so it allocates only once it has failed.
[[noreturn]] void Exec(const Errand& errand, char* const* argv, char* const* variables,
                       const Fd& go) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (eventfd_t count = 0; go) eventfd_read(go.get(), &count);
  // Without a terminal, a prompt on /dev/tty fails at once. In the background it would freeze.
  errand.group == 0 ? setsid() : setpgid(0, errand.group);
  setrlimit(RLIMIT_NOFILE, &InheritedOpenFiles());
  // When memory runs out, the kernel is to kill a job's process and not its worker.
  if (errand.group == 0) {
    const Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
    std::ignore = write(score.get(), "1000", 4);
  }
  signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execvpe(argv[0], argv, variables);
  fmt::print(stderr, "{}\n", MessageOf(SystemError("cannot run " + errand.command[0])));
  _exit(127);
}

pid_t Start(Errand& errand, const Fd& go) {
  std::map<std::string_view, char*> by_name;
  const auto set = [&](char* variable) { by_name[{variable, strcspn(variable, "=")}] = variable; };
  for (char** variable = environ; *variable != nullptr; ++variable) set(*variable);
  for (std::string& variable : errand.environment) set(variable.data());
  std::vector<char*> variables;
  variables.reserve(by_name.size() + 1);
  for (const auto& [name, variable] : by_name) {
    if (variable[name.size()] == '=') variables.push_back(variable);  // A bare name is removed.
  }
  variables.push_back(nullptr);
  std::vector<char*> argv;
  argv.reserve(errand.command.size() + 1);
  for (std::string& word : errand.command) argv.push_back(word.data());
  argv.push_back(nullptr);
  // A fork is most of a short command's cost.
  const pid_t command = go ? fork() : vfork();  // NOLINT(*vfork,*unsafe-functions)
  if (command == 0) Exec(errand, argv.data(), variables.data(), go);  // NOLINT(*Vfork)
  return command;
}

class Keeper {
 public:
  Keeper(pid_t command, const Errand& errand, pid_t guardian)
      : command_(command), errand_(errand), guardian_(guardian) {
    sigset_t wakers;
    sigemptyset(&wakers);
    sigaddset(&wakers, SIGCHLD);
    signals_ = Fd(signalfd(-1, &wakers, SFD_NONBLOCK));
    if (errand.group != 0) sentinel_.emplace(errand.group);
  }

  // Returns once whatever is left is to be killed.
  End Watch() {
    while (Reap() && !status_ && Sleep(kNever)) continue;
    sentinel_.reset();
    End end{.status = status_.value_or(SIGKILL)};
    if (status_ && grace_ends_ == kNever) end.output = AwaitOutput();
    // The grace is for the whole tree, since a wrapping shell dies of SIGTERM at once.
    while (grace_ends_ != kNever && Reap() && Sleep(kNever)) continue;
    return end;
  }

 private:
  // Reaps whatever has ended, orphans included. Returns whether any process is left.
  bool Reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
      if (pid == command_) status_ = status;
    }
    return pid == 0;
  }

  // Until a child ends or an order comes. Returns false if it is time to kill them all.
  bool Sleep(Time until) {
    const Time kill_at = std::min(grace_ends_, TimeFromMicros(*errand_.kill_at));
    const Time now = SteadyNow();
    if (kill_at <= now || getppid() != guardian_) return false;
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
        std::clamp<Duration>(std::min(kill_at, until) - now, 0s, kRecheckEvery));
    std::array<pollfd, 2> fds = {{{errand_.control, POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), static_cast<int>(wait.count()));
    for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) continue;
    if (fds[0].revents == 0) return true;
    char order = 0;
    if (read(errand_.control, &order, 1) != 1) return false;
    order == kStopOrder || status_ ? Stop() : Pass(order);
    return true;
  }

  void Stop() {
    if (grace_ends_ != kNever) return;
    grace_ends_ = SteadyNow() + kStopGrace;
    for (const Descendant& each : Descendants()) kill(each.pid, SIGTERM);
  }

  void Pass(int signal) {
    const bool has_it = sentinel_ && sentinel_->Heard(signal) && getpgid(command_) == errand_.group;
    if (!has_it) kill(command_, signal);
  }

  // A shell does not wait for its filters, so what it wrote last may still be on its way.
  End::Output AwaitOutput() {
    const Time ended_at = SteadyNow();
    const bool succeeded = status_ == 0;
    End::Output output = End::kWhole;
    while (Reap()) {
      const Leftovers left = Leftovers::Find();
      const bool late = SteadyNow() >= ended_at + kOutputGrace;
      if (late && succeeded) {
        // One of them may be all that keeps a filter's input open.
        for (const pid_t pid : left.others) kill(pid, SIGKILL);
        if (left.other_has_stdout) output = End::kLeftOpen;
      }
      const bool awaited =
          late ? succeeded && left.filters_stdout
               : left.filters_stdout || left.filters_stderr || (succeeded && left.other_has_stdout);
      if (!awaited) break;
      const Time until = ended_at + (late ? kMaxFilterWait : kOutputGrace);
      if ((late && SteadyNow() >= until) || !Sleep(until) || grace_ends_ != kNever) {
        return !succeeded ? End::kWhole : left.filters_stdout ? End::kCut : End::kLeftOpen;
      }
    }
    return output;
  }

  const pid_t command_;
  const Errand& errand_;
  const pid_t guardian_;
  Fd signals_;
  std::optional<Sentinel> sentinel_;
  std::optional<int> status_;
  Time grace_ends_ = kNever;
};

}  // namespace

End Keep(Errand& errand, pid_t guardian) {
  // The command waits for the sentinel, or it could handle a signal and then be passed it again.
  const Fd go(errand.group == 0 ? -1 : eventfd(0, EFD_CLOEXEC));
  const pid_t command = Start(errand, go);
  if (command < 0) _exit(EXIT_FAILURE);
  // Here too, so that the command is in the group before the sentinel is.
  if (errand.group != 0) setpgid(command, errand.group);
  Keeper keeper(command, errand, guardian);
  if (go) eventfd_write(go.get(), 1);
  const End end = keeper.Watch();
  KillDescendants();
  return end;
}

}  // namespace weir

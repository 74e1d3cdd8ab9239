#include "worker/exec/sentinel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iterator>

namespace weir {
namespace {

// systemd signals a unit's processes one by one, and `timeout` signals its child and then its
// group.
constexpr std::chrono::milliseconds kOneSending{50};

// `pkill weir` must miss it, or that would be taken for a signal which the command has had too.
void Rename() {
  prctl(PR_SET_NAME, "sentinel");
  std::ifstream words("/proc/self/cmdline");
  const auto size = std::distance(std::istreambuf_iterator<char>(words), {});
  std::memset(program_invocation_name, 0, size);
}

[[noreturn]] void ReportSignals(int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Rename();
  sigset_t all;
  sigfillset(&all);
  while (true) {
    const char signal = static_cast<char>(sigwaitinfo(&all, nullptr));
    if (write(pipe, &signal, 1) != 1) _exit(0);
  }
}

}  // namespace

Sentinel::Sentinel(pid_t group) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  reports_ = Fd(ends[0]);
  const Fd its_end(ends[1]);
  pid_ = fork();
  if (pid_ == 0) ReportSignals(its_end.get());
  if (pid_ > 0) setpgid(pid_, group);
}

Sentinel::~Sentinel() {
  if (pid_ < 0 || waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Sentinel::Heard(int signal) {
  const bool repeated =
      claimed_at_.contains(signal) && SteadyNow() < claimed_at_[signal] + kOneSending;
  while (unclaimed_.erase(signal) == 0) {
    pollfd ready = {reports_.get(), POLLIN, 0};
    char heard = 0;
    if (poll(&ready, 1, kOneSending.count()) != 1 || read(ready.fd, &heard, 1) != 1)
      return repeated;
    unclaimed_.insert(heard);
  }
  claimed_at_[signal] = SteadyNow();
  return true;
}

}  // namespace weir

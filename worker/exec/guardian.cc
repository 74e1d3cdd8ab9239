#include "worker/exec/guardian.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>

#include "absl/strings/str_split.h"
#include "common/clock.h"
#include "common/config.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/exec/packet.h"
#include "worker/exec/process_tree.h"

namespace weir {
namespace {

// A request is one packet: NUL-terminated variables, with stdio and the control socket attached.
// One with nothing attached is a Parting.
constexpr int kControl = 3;
using RequestPacket = Packet<kControl + 1>;
using Attached = RequestPacket::Files;

enum class Parting : char { kDied, kClean, kUnheard };

ssize_t SendRequest(int socket, std::string& body, const Attached& fds) {
  return RequestPacket(body).Send(socket, &fds);
}

struct Request {
  // Its body is empty if the socket has ended.
  explicit Request(int socket) {
    static std::array<char, kMaxJobEnvironmentBytes> buffer;
    RequestPacket packet(buffer);
    const ssize_t size = packet.Receive(socket, fds);
    if (size <= 0) return;
    body.assign(buffer.data(), size);
    is_parting = fds[0] < 0 && !packet.LostFiles();
  }
  ~Request() {
    for (const int fd : fds) close(fd);
  }

  std::string body;
  Attached fds = {-1, -1, -1, -1};
  bool is_parting = false;
};

// A fork of this program costs more than a short command. So a keeper takes one request after
// another from `channel`, and writes a byte there after each.
[[noreturn]] void BeKeeper(int channel, Errand errand, pid_t guardian) {
  prctl(PR_SET_NAME, "weir-keeper");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, SIGCHLD);
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  while (true) {
    Request request(channel);
    if (request.fds[kControl] < 0) _exit(request.body.empty() ? EXIT_SUCCESS : EXIT_FAILURE);
    for (int place = 0; place < kControl; ++place) {
      dup2(Fd(std::exchange(request.fds[place], -1)).get(), place);
    }
    errand.control = request.fds[kControl];
    errand.environment = absl::StrSplit(request.body, '\0', absl::SkipEmpty());
    const End end = Keep(errand, guardian);
    for (int place = 0; place < kControl; ++place) dup2(nothing.get(), place);
    send(channel, "", 1, MSG_NOSIGNAL);
    send(errand.control, &end, sizeof end, MSG_NOSIGNAL);
  }
}

absl::Status CheckCommand(const std::string& name) {
  const auto runnable = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) {
    if (runnable(name)) return absl::OkStatus();
    return Error(Code::kNotFound, "cannot run {}: it is not an executable file", Quote(name));
  }
  const std::vector<std::string> folders =
      absl::StrSplit(ProcessEnvironment("PATH").value_or("/bin:/usr/bin"), ':');
  for (const std::filesystem::path folder : folders) {
    if (runnable(folder / name)) return absl::OkStatus();
  }
  return Error(
      Code::kNotFound, "cannot run {}: no such command is in PATH{}", Quote(name),
      name.find(' ') == std::string::npos ? "" : "; for a shell line, write -- sh -c '...'");
}

// Once the guardian has died, its watcher ends this process. Until then, reporting failures would
// only bring more grants, and burn their attempts.
void HaltIfDead(int guardian_socket) {
  pollfd state = {guardian_socket, 0, 0};
  while (poll(&state, 1, 0) > 0) pause();
}

// The guardian's own side.
class Guard {
 public:
  Guard(int socket, Errand errand) : socket_(socket), errand_(std::move(errand)) {}

  // Returns once the worker and every command are gone.
  Parting Serve() {
    sigset_t wakers;
    sigemptyset(&wakers);
    sigaddset(&wakers, SIGCHLD);
    const int signals = signalfd(-1, &wakers, SFD_NONBLOCK | SFD_CLOEXEC);
    std::optional<Parting> parting;
    while (!parting) {
      std::array<pollfd, 2> fds = {{{socket_, POLLIN, 0}, {signals, POLLIN, 0}}};
      const bool rested = poll(fds.data(), fds.size(), keepers_.empty() ? -1 : kKeeperRestMs) == 0;
      for (auto next = keepers_.begin(); rested && next != keepers_.end();) {
        next = next->second.IsIdle() ? keepers_.erase(next) : std::next(next);
      }
      for (signalfd_siginfo info{}; read(signals, &info, sizeof info) > 0;) continue;
      ReapKeepers();
      if (fds[0].revents != 0) parting = TakeRequest();
    }
    KillDescendants();
    return *parting;
  }

 private:
  struct Keeper {
    bool IsIdle() {
      if (char done = 0; control && recv(channel.get(), &done, 1, MSG_DONTWAIT) == 1)
        control = Fd();
      return !control;
    }

    Fd channel = Fd();  // It exits once that is closed.
    Fd control = Fd();  // Of its command.
  };

  std::optional<Parting> TakeRequest() {
    Request request(socket_);
    if (request.body.empty()) return Parting::kDied;
    if (request.is_parting) return static_cast<Parting>(request.body[0]);
    if (request.fds[kControl] < 0) return std::nullopt;
    const auto idle =
        std::ranges::find_if(keepers_, [](auto& entry) { return entry.second.IsIdle(); });
    Keeper* keeper = idle != keepers_.end() ? &idle->second : StartKeeper(request);
    if (keeper != nullptr && SendRequest(keeper->channel.get(), request.body, request.fds) > 0) {
      keeper->control = Fd(std::exchange(request.fds[kControl], -1));
    }
    return std::nullopt;
  }

  Keeper* StartKeeper(const Request& first) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return nullptr;
    Keeper keeper{.channel = Fd(ends[0])};
    const Fd its_end(ends[1]);
    const pid_t self = getpid();
    const pid_t pid = fork();
    if (pid == 0) {
      for (const int fd : first.fds) close(fd);
      close(socket_);
      keeper = Keeper();
      keepers_.clear();
      BeKeeper(its_end.get(), errand_, self);
    }
    return pid < 0 ? nullptr : &(keepers_[pid] = std::move(keeper));
  }

  // A keeper that was killed leaves its processes to the guardian, which holds the control socket
  // open so that the worker waits until they are gone too.
  void ReapKeepers() {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto reaped = keepers_.extract(pid);
      if (!reaped || status == 0) continue;
      std::set<pid_t> spared;
      for (const auto& [other, keeper] : keepers_) spared.insert(other);
      KillDescendants(spared);
    }
  }

  static constexpr int kKeeperRestMs = 1'000;

  const int socket_;
  const Errand errand_;
  std::map<pid_t, Keeper> keepers_;
};

[[noreturn]] void BeGuardian(int socket, Errand errand, const std::function<bool()>& on_death) {
  // Out of reach of signals that are meant for the worker, or for its terminal's foreground.
  setpgid(0, 0);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_NAME, "weir-guardian");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // With the low numbers taken, no received descriptor is overwritten on its way to its place.
  while (open("/dev/null", O_RDONLY | O_CLOEXEC) <= STDERR_FILENO) continue;
  const std::atomic<int64_t>& kill_at = *errand.kill_at;
  const Parting parting = Guard(socket, std::move(errand)).Serve();
  if (parting == Parting::kDied) on_death();
  if (parting == Parting::kUnheard) {
    // Nobody should be kept waiting for the end of a pipe meanwhile.
    close_range(0, ~0U, 0);
    while (open("/dev/null", O_RDWR) < STDERR_FILENO) continue;
    while (!on_death() && SteadyNow() < TimeFromMicros(kill_at)) sleep(1);
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

void Run::Signal(int signal) const {
  const char order = static_cast<char>(signal);
  send(control_.get(), &order, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void Run::Stop() const { Signal(kStopOrder); }

End Run::Wait() const {
  End end;  // Stands if the keeper is killed.
  TEMP_FAILURE_RETRY(recv(control_.get(), &end, sizeof end, MSG_WAITALL));
  HaltIfDead(guardian_socket_);
  return end;
}

absl::StatusOr<std::unique_ptr<Guardian>> Guardian::Start(Options options) {
  if (!options.command.empty()) {
    WEIR_RETURN_IF_ERROR(CheckCommand(options.command[0]));
  }
  void* shared =
      mmap(nullptr, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::array<int, 2> ends{};
  if (shared == MAP_FAILED ||
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot start the guardian");
  }
  Fd own_end(ends[0]);
  const Fd its_end(ends[1]);
  auto* kill_at = new (shared) std::atomic<int64_t>(0);
  Errand errand{.command = std::move(options.command),
                .group = options.foreground ? getpgrp() : 0,
                .kill_at = kill_at};
  signal(SIGCHLD, SIG_DFL);  // If it was inherited as ignored, no status could be waited for.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t pid = fork();
  if (pid < 0) return SystemError("cannot start the guardian");
  if (pid == 0) {
    own_end = Fd();
    BeGuardian(its_end.get(), std::move(errand), options.on_death);
  }

  std::unique_ptr<Guardian> guardian(new Guardian());

  guardian->socket_ = std::move(own_end);
  guardian->kill_at_ = kill_at;
  guardian->watcher_ =
      std::thread([pid, parted = guardian->parted_, on_death = std::move(options.on_death)] {
        // As PID 1 or a subreaper this process adopts strangers too, which must not stay as
        // zombies.
        while (TEMP_FAILURE_RETRY(waitpid(-1, nullptr, 0)) != pid) continue;
        if (*parted) return;
        Log(Level::kError, "the guardian process died; killing the commands and exiting");
        KillDescendants();
        on_death();
        std::_Exit(EXIT_FAILURE);
      });
  return guardian;
}

Guardian::~Guardian() {
  const Parting parting =
      SteadyNow() < TimeFromMicros(*kill_at_) ? Parting::kUnheard : Parting::kClean;
  *parted_ = true;
  send(socket_.get(), &parting, sizeof parting, MSG_NOSIGNAL);
  parting == Parting::kClean ? watcher_.join() : watcher_.detach();
  munmap(kill_at_, sizeof(int64_t));
}

void Guardian::SetKillAt(std::chrono::steady_clock::time_point time) const {
  *kill_at_ = ToMicros(std::chrono::time_point_cast<Duration>(time));
}

absl::StatusOr<Run> Guardian::Spawn(const std::vector<std::string>& environment,
                                    const std::array<int, 3>& stdio) const {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot start the command");
  }
  Run run(Fd{ends[0]}, socket_.get());
  const Fd its_end(ends[1]);
  std::string body(1, '\0');
  for (const std::string& variable : environment)
    body.append(variable.substr(0, variable.find('\0'))) += '\0';
  if (body.size() > kMaxJobEnvironmentBytes) {
    return Invalid("the command's variables come to {} bytes, which is over the limit of {}",
                   body.size(), kMaxJobEnvironmentBytes);
  }
  if (SendRequest(socket_.get(), body, {stdio[0], stdio[1], stdio[2], its_end.get()}) < 0) {
    absl::Status error = SystemError("cannot start the command");
    HaltIfDead(socket_.get());
    return error;
  }
  return run;
}

}  // namespace weir

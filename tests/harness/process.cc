#include "tests/harness/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

#include "common/config.h"
#include "common/status.h"

namespace weir::test {
namespace {

std::vector<char*> Pointers(Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

void Eventually(const std::string& what, const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error("never saw that " + what);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

Process::Process(const Words& command, const Words& environment, const std::string& input) {
  Words words = command;
  Words variables = environment;
  for (const std::string name : {"PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"}) {
    if (const auto value = ProcessEnvironment(name.c_str()))
      variables.push_back(name + "=" + *value);
  }
  const std::vector<char*> argv = Pointers(words);
  const std::vector<char*> envp = Pointers(variables);
  const int in = memfd_create("stdin", MFD_CLOEXEC);
  std::array<int, 2> out{};
  std::array<int, 2> err{};
  WEIR_CHECK(pwrite(in, input.data(), input.size(), 0) == std::ssize(input));
  WEIR_CHECK(pipe2(out.data(), O_CLOEXEC) == 0 && pipe2(err.data(), O_CLOEXEC) == 0);
  pid_ = fork();
  WEIR_CHECK(pid_ >= 0);
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // `nohup` and `&` would leave them ignored.
    for (const int number : {SIGHUP, SIGINT}) std::signal(number, SIG_DFL);
    dup2(in, STDIN_FILENO);
    dup2(out[1], STDOUT_FILENO);
    dup2(err[1], STDERR_FILENO);
    execvpe(argv[0], argv.data(), envp.data());
    _exit(127);
  }
  for (const int fd : {in, out[1], err[1]}) close(fd);
  collector_ = std::thread([this, out, err] { Collect({out[0], err[0]}); });
}

Process::~Process() {
  if (!code_) {
    Signal(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  collector_.join();
}

void Process::Collect(std::array<int, 2> pipes) {
  std::array<pollfd, 2> fds = {{{pipes[0], POLLIN, 0}, {pipes[1], POLLIN, 0}}};
  std::string buffer(65536, '\0');
  while (!closed_) {
    poll(fds.data(), fds.size(), -1);
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < fds.size(); ++i) {
      if (fds[i].revents == 0) continue;
      const ssize_t size = read(fds[i].fd, buffer.data(), buffer.size());
      if (size > 0) output_[i].append(buffer.data(), size);
      if (size <= 0) close(std::exchange(fds[i].fd, -1));
    }
    closed_ = fds[0].fd < 0 && fds[1].fd < 0;
    wrote_.notify_all();
  }
}

void Process::Signal(int signal) const {
  if (!code_) kill(pid_, signal);
}

int Process::Wait() {
  if (code_) return *code_;
  std::unique_lock lock(mutex_);
  if (!wrote_.wait_for(lock, kPatience, [this] { return closed_; })) {
    throw std::runtime_error("a process did not end; it wrote:\n" + output_[0] + output_[1]);
  }
  int status = 0;
  waitpid(pid_, &status, 0);
  return code_.emplace(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

std::string Process::out() const {
  const std::lock_guard lock(mutex_);
  return output_[0];
}

std::string Process::err() const {
  const std::lock_guard lock(mutex_);
  return output_[1];
}

std::string Process::Await(const std::string& text, size_t times) {
  std::optional<std::string> rest;
  const auto seen = [&] {
    for (const std::string& output : output_) {
      size_t at = 0;
      for (size_t i = 0; i < times && at != std::string::npos; ++i) {
        at = output.find(text, at);
        if (at != std::string::npos) at += text.size();
      }
      if (at != std::string::npos) rest = output.substr(at, output.find('\n', at) - at);
    }
    return rest || closed_;
  };
  std::unique_lock lock(mutex_);
  wrote_.wait_for(lock, kPatience, seen);
  if (rest) return *rest;
  throw std::runtime_error("a process never wrote \"" + text + "\"; it wrote:\n" + output_[0] +
                           output_[1]);
}

}  // namespace weir::test

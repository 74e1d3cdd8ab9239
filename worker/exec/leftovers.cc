#include "worker/exec/leftovers.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "worker/exec/process_tree.h"

namespace weir {
namespace {

bool IsOwn(int fd, const struct stat& file) {
  struct stat own{};
  return fstat(fd, &own) == 0 && own.st_dev == file.st_dev && own.st_ino == file.st_ino;
}

void AddLeftover(pid_t pid, Leftovers& found) {
  bool filter = false;
  bool has_stdout = false;
  bool has_stderr = false;
  std::error_code error;
  for (std::filesystem::directory_iterator fd(fmt::format("/proc/{}/fd", pid), error), end;
       !error && fd != end; fd.increment(error)) {
    struct stat file{};
    if (stat(fd->path().c_str(), &file) != 0) continue;
    filter |= fd->path().filename() == "0" && S_ISFIFO(file.st_mode) && !IsOwn(STDIN_FILENO, file);
    has_stdout |= IsOwn(STDOUT_FILENO, file);
    has_stderr |= IsOwn(STDERR_FILENO, file);
  }
  // Another user's process, such as `sudo tee`, does not show its files.
  has_stdout |= error == std::errc::permission_denied;
  found.filters_stdout |= filter && has_stdout;
  found.filters_stderr |= filter && has_stderr;
  found.other_has_stdout |= !filter && has_stdout;
  if (!filter) found.others.push_back(pid);
}

}  // namespace

Leftovers Leftovers::Find() {
  Leftovers found;
  // Twice, since a process that forks and exits can slip through one reading of /proc.
  for (int reading = 0; reading < 2; ++reading) {
    found.others.clear();
    for (const pid_t pid : Descendants()) AddLeftover(pid, found);
  }
  return found;
}

}  // namespace weir

#include "worker/exec/leftovers.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <set>

#include "worker/exec/process_tree.h"

namespace weir {
namespace {

bool IsOwn(int fd, const struct stat& file) {
  struct stat own{};
  return fstat(fd, &own) == 0 && own.st_dev == file.st_dev && own.st_ino == file.st_ino;
}

struct Files {
  std::optional<ino_t> input;  // Its stdin, if that is a pipe that the command made.
  std::set<ino_t> pipes;
  bool has_own_pipe = false;  // One that the command made.
  bool has_stdout = false;
  bool has_stderr = false;
};

Files FilesOf(pid_t pid) {
  Files files;
  std::error_code error;
  for (std::filesystem::directory_iterator fd(fmt::format("/proc/{}/fd", pid), error), end;
       !error && fd != end; fd.increment(error)) {
    struct stat file{};
    if (stat(fd->path().c_str(), &file) != 0) continue;
    if (S_ISFIFO(file.st_mode) && !IsOwn(STDIN_FILENO, file)) {
      files.pipes.insert(file.st_ino);
      files.has_own_pipe |= !IsOwn(STDOUT_FILENO, file) && !IsOwn(STDERR_FILENO, file);
      if (fd->path().filename() == "0") files.input = file.st_ino;
    }
    files.has_stdout |= IsOwn(STDOUT_FILENO, file);
    files.has_stderr |= IsOwn(STDERR_FILENO, file);
  }
  // Another user's process, such as `sudo tee`, does not show its files.
  files.has_stdout |= error == std::errc::permission_denied;
  return files;
}

Leftovers ReadLeftovers() {
  Leftovers found;
  std::set<pid_t> filters;
  std::set<ino_t> inputs;  // Of the filters.
  std::set<ino_t> held;    // The pipes that the others have open.
  for (const auto [pid, parent] : Descendants()) {
    const bool runnable = IsRunnable(pid);
    const Files files = FilesOf(pid);
    // What a filter starts, as `xargs` does, is part of it.
    if (files.input || filters.contains(parent)) {
      filters.insert(pid);
      found.filters_stdout |= files.has_stdout;
      found.filters_stderr |= files.has_stderr;
      if (files.input) inputs.insert(*files.input);
    } else {
      found.others.push_back(pid);
      // It may be a filter that has been forked, and has yet to take up its pipe.
      found.filters_stderr |= runnable && files.has_stderr && files.has_own_pipe;
      found.other_has_stdout |= files.has_stdout;
      held.insert(files.pipes.begin(), files.pipes.end());
    }
  }
  for (const ino_t pipe : inputs)
    found.other_has_stdout |= found.filters_stdout && held.contains(pipe);
  return found;
}

}  // namespace

Leftovers Leftovers::Find() {
  // Twice, since a process that forks and exits can slip through one reading of /proc.
  const Leftovers first = ReadLeftovers();
  Leftovers found = ReadLeftovers();
  found.filters_stdout |= first.filters_stdout;
  found.filters_stderr |= first.filters_stderr;
  found.other_has_stdout |= first.other_has_stdout;
  return found;
}

}  // namespace weir

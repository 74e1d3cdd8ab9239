#include "worker/exec/process_tree.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"

namespace weir {
namespace {

using Children = std::map<pid_t, std::vector<pid_t>>;

struct Stat {
  char state = 0;  // 0 if the process has gone.
  pid_t parent = 0;
};

Stat StatOf(pid_t pid) {
  std::string text;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), text, '\0');
  Stat stat;
  // "PID (NAME) STATE PARENT ...", where the name can contain anything.
  std::istringstream(text.substr(text.rfind(')') + 1)) >> stat.state >> stat.parent;
  return stat;
}

Children ReadProcesses() {
  Children children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry.path().filename().string(), &pid)) continue;
    if (const Stat stat = StatOf(pid); stat.state != 0) children[stat.parent].push_back(pid);
  }
  return children;
}

// The `roots` and all below them, with parents before their children.
std::vector<pid_t> Trees(Children& children, std::vector<pid_t> roots) {
  for (size_t i = 0; i < roots.size(); ++i) {
    if (const auto below = children.extract(roots[i])) {
      roots.insert(roots.end(), below.mapped().begin(), below.mapped().end());
    }
  }
  return roots;
}

bool HasChildren() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

std::vector<Descendant> Descendants() {
  Children children = ReadProcesses();
  std::map<pid_t, pid_t> parents;
  for (const auto& [parent, below] : children) {
    for (const pid_t child : below) parents[child] = parent;
  }
  std::vector<Descendant> found;
  for (const pid_t pid : Trees(children, children[getpid()])) found.push_back({pid, parents[pid]});
  return found;
}

bool IsRunnable(pid_t pid) { return StatOf(pid).state == 'R'; }

void KillDescendants(const std::set<pid_t>& spared) {
  while (HasChildren()) {
    Children children = ReadProcesses();
    std::vector<pid_t> doomed = children[getpid()];
    std::erase_if(doomed, [&](pid_t child) { return spared.contains(child); });
    if (doomed.empty()) return;
    for (const pid_t pid : Trees(children, doomed)) kill(pid, SIGKILL);
    for (const pid_t child : doomed) waitpid(child, nullptr, 0);
  }
}

}  // namespace weir

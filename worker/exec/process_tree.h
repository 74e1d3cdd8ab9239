#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace weir {

struct Descendant {
  pid_t pid;
  pid_t parent;
};
// Parents come before their children.
std::vector<Descendant> Descendants();

// Whether it is on a processor or waiting for one, rather than asleep.
bool IsRunnable(pid_t pid);

// Kills and reaps every descendant but the `spared` children and theirs. The caller must be a
// subreaper, so that nothing gets away by losing its parent.
void KillDescendants(const std::set<pid_t>& spared = {});

}  // namespace weir

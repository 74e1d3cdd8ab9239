#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "common/clock.h"
#include "common/fd.h"

namespace weir {

// A child that sits in a process group and reports the signals that reach it. A signal does not say
// whether it was sent to one process or to its group, so this is how to tell.
class Sentinel {
 public:
  // Call it with all signals blocked, in a process with one thread.
  explicit Sentinel(pid_t group);
  Sentinel(const Sentinel&) = delete;
  Sentinel& operator=(const Sentinel&) = delete;
  ~Sentinel();

  // Whether `signal`, which another member of the group has just had, went to all of them.
  bool Heard(int signal);

 private:
  pid_t pid_ = -1;
  Fd reports_;
  std::set<int> unclaimed_;
  std::map<int, Time> claimed_at_;
};

}  // namespace weir

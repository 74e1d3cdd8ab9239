#pragma once

#include <sys/types.h>

#include <vector>

namespace weir {

// The processes that a command has left running, by what they may still do to its output. A filter
// reads a pipe that the command made, as `tee` does after `exec > >(tee log)`, so it has output yet
// to pass on and will end by itself.
struct Leftovers {
  // Of this process's descendants. Its own stdio must be the command's.
  static Leftovers Find();

  bool filters_stdout = false;
  bool filters_stderr = false;
  bool other_has_stdout = false;  // Itself, or through a filter.
  std::vector<pid_t> others;      // All that are not filters.
};

}  // namespace weir

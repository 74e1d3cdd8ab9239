#pragma once

#include <functional>
#include <string>

#include "common/limits.h"
#include "weir/worker.h"

namespace weir {

// One attempt, as a command or a service is given it.
struct Delivery {
  RunningJob& job;
  // These are the job's own, unless it is for a file.
  const v1::Grant& grant;
  std::function<absl::Status(std::string)> save_checkpoint;

  std::string input;
  const char* content_type = "application/octet-stream";
  size_t max_output = kMaxResultBytes;
};

}  // namespace weir

// How `weir job`, run inside a command, talks to that command's worker. Each attempt listens on an
// abstract Unix socket, and WEIR_JOB has its name and a secret, since any process can see the name.
//
// A large value goes beside its message, as an open file. It is the checkpoint, the payload of the
// last child, or the result of the last outcome.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/fd.h"
#include "weir/local/command.pb.h"
#include "worker/exec/job_calls.h"
#include "worker/exec/spool.h"

namespace weir {

class Control {
 public:
  explicit Control(JobCalls& calls);

  // Negative if it could not listen. Call Serve when it is readable.
  int fd() const { return listener_.get(); }
  // NAME=VALUE.
  std::string Variable() const { return "WEIR_JOB=" + name_ + secret_; }
  void Serve();

 private:
  JobCalls& calls_;
  const std::string name_ = NewInstance();
  const std::string secret_ = NewInstance();
  Fd listener_;
};

// The other end. An error from the worker is the status. `value` has any file to send, and is
// replaced by the one that comes back, or by nothing.
absl::StatusOr<local::Response> AskWorker(const local::Request& request, Spool& value);

}  // namespace weir

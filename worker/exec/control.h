// How `weir job`, run inside a command, talks to that command's worker. Each attempt listens on an
// abstract Unix socket, and WEIR_JOB has its name and a secret, since any process can see the name.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/fd.h"
#include "weir/local/command.pb.h"
#include "worker/exec/delivery.h"

namespace weir {

class Control {
 public:
  explicit Control(const Delivery& delivery);

  // Negative if it could not listen. Call Serve when it is readable.
  int fd() const { return listener_.get(); }
  // NAME=VALUE.
  std::string Variable() const { return "WEIR_JOB=" + name_ + secret_; }
  void Serve();
  // A success becomes a failure if any `weir job` failed, and otherwise a wait if one was asked
  // for.
  void Amend(v1::Ack& ack);

 private:
  absl::Status Answer(const local::Request& request, local::Response& response);
  absl::Status AddToWait(const v1::Children& more, bool sleep);

  const Delivery& delivery_;
  const std::string name_ = NewInstance();
  const std::string secret_ = NewInstance();
  Fd listener_;
  std::optional<std::string> checkpoint_;
  std::optional<v1::Children> wait_;
  bool sleeps_ = false;
  size_t wait_bytes_ = 0;
  std::string error_;
};

// The other end. An error from the worker is the status.
absl::StatusOr<local::Response> AskWorker(const local::Request& request);

}  // namespace weir

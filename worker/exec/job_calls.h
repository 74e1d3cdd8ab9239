#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "weir/local/command.pb.h"
#include "worker/exec/delivery.h"
#include "worker/exec/spool.h"

namespace weir {

// Does what a command or a service asks for during one attempt, such as to save or to wait.
class JobCalls {
 public:
  explicit JobCalls(const Delivery& delivery);

  // `value` is the request's large value, and then the response's.
  absl::Status Answer(local::Request& request, local::Response& response, Spool& value);
  // A success becomes a failure if any request failed, and otherwise a wait if one was asked for. A
  // value that was too large rejects the job.
  void Amend(v1::Ack& ack);

 private:
  absl::Status CarryOut(local::Request& request, local::Response& response, Spool& value);
  absl::StatusOr<v1::Blob> Upload(const char* what, Spool value);
  absl::Status NoteIfTooLarge(absl::Status status);
  absl::Status Download(const char* what, const v1::Blob& blob, Spool& value) const;
  absl::Status SaveCheckpoint(const std::string& bytes, Spool value);
  absl::Status ReadOutcomes(const v1::ListOutcomesRequest& wanted, local::Response& response,
                            Spool& value) const;
  absl::Status AddToWait(const v1::Children& more, bool sleep);

  const Delivery& delivery_;
  std::optional<std::string> checkpoint_;
  std::vector<v1::Blob> large_checkpoint_;  // One or none.
  std::optional<v1::Children> wait_;
  bool sleeps_ = false;
  size_t wait_bytes_ = 0;
  std::string error_;
  std::string too_large_;
};

}  // namespace weir

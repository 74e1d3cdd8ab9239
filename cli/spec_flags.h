#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/lines.h"
#include "weir/v1/job.pb.h"
#include "worker/exec/spool.h"

namespace weir::cli {

// The flags that make a JobSpec.
class SpecFlags {
 public:
  // The type, the payload and what any job may have.
  void Declare(Flags& flags);
  // What a schedule's job may not have.
  void DeclareTimesAndFile(Flags& flags);

  // With the payload, unless those are in a file. Without `needs_payload` there may be none.
  absl::StatusOr<v1::JobSpec> Read(bool needs_payload = true) const;
  // Gives the job the payload of --file, if any. One that is large is returned instead.
  absl::StatusOr<Spool> ReadPayloadFile(v1::JobSpec& spec) const;
  // That of --jsonl.
  const std::optional<std::string>& file() const { return file_; }

 private:
  v1::JobSpec model_;
  std::optional<std::string> json_, raw_, file_, payload_file_, at_, sequence_;
  std::optional<Duration> delay_, expires_, deadline_, timeout_;
  std::optional<uint32_t> max_attempts_;
  std::vector<std::string> pools_;
  std::vector<std::string> resources_;
  std::vector<std::string> after_;
  int32_t priority_ = 0;
  bool fresh_ = false;
  bool skip_failed_ = false;
  bool even_if_failed_ = false;
};

// Gives a job with no trace that of TRACEPARENT. Whatever runs this may have set that unasked, so
// it is ignored if it is malformed.
void JoinAmbientTrace(v1::JobSpec& spec);

// Refuses a file of payloads whose first line is the start of JSON over many lines.
absl::Status CheckFirstLine(const Line& line);

}  // namespace weir::cli

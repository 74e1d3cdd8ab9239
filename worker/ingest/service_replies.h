#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "weir/v1/service.pb.h"
#include "worker/exec/delivery.h"
#include "worker/exec/job_calls.h"

namespace weir {

inline constexpr const char* kServiceJson = "application/vnd.weir+json";
inline constexpr const char* kServiceLines = "application/vnd.weir+ndjson";

// Carries out a service's answer that is made of ServiceReply objects, each as soon as it is whole.
class ServiceReplies {
 public:
  // `lines` says that there is one on each line, and not just one.
  ServiceReplies(const Delivery& delivery, JobCalls& calls, bool lines)
      : delivery_(delivery), calls_(calls), lines_(lines) {}

  // Once it has failed, it takes no more.
  const absl::Status& Add(std::string_view bytes);
  const absl::Status& status() const { return status_; }
  // For when the answer has ended, or Add has failed.
  v1::Ack Finish();

 private:
  absl::Status TakeText();
  absl::Status Take(v1::ServiceReply& reply);
  absl::Status TakeEnding(v1::ServiceReply& reply);
  absl::Status Tell(local::Request& request);

  const Delivery& delivery_;
  JobCalls& calls_;
  const bool lines_;
  std::string text_;  // Of the reply that is arriving.
  size_t line_ = 1;
  absl::Status status_;
  std::optional<v1::Ack> ending_;
  bool spawning_ = false;
};

}  // namespace weir

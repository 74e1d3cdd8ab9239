#pragma once

#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "common/config.h"
#include "coordinator/blobs/aws_client.h"

namespace weir::blobs {

// Where S3 is and who we are to it, as the AWS_* variables say. It looks nowhere else for
// credentials, and contacts nothing until it is used. Thread-safe.
class S3 {
 public:
  explicit S3(Environment environment);

  // What goes before "/KEY" in the URLs of a bucket's objects.
  std::string UrlOf(const std::string& bucket) const;
  // Signs it first.
  absl::StatusOr<AwsResponse> Send(AwsRequest request);
  void Stop() { client_.Stop(); }

 private:
  // Such as "s3.us-east-1.amazonaws.com".
  std::string HostOf(const char* service) const;
  // Empty unless a variable gives one.
  std::string EndpointIn(const char* variable) const;
  absl::StatusOr<Credentials> CurrentCredentials();
  absl::Status AssumeRole(const std::string& role, const std::string& token_file);

  const Environment environment_;
  AwsClient client_;
  std::mutex mutex_;
  absl::StatusOr<Credentials> assumed_;
  WallTime renew_at_;
  WallTime expires_at_;
};

}  // namespace weir::blobs

// Blobs as objects in S3.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "coordinator/blobs/s3.h"
#include "coordinator/blobs/streams.h"

namespace weir::blobs {

struct Object {
  std::string name;  // "s3://BUCKET/KEY", where the key ends with the blob's id.
  uint64_t size = 0;
};

// Makes the requests about one object, whose name is "s3://BUCKET/KEY".
class ObjectCalls {
 public:
  ObjectCalls(S3& s3, const std::string& name);

  const std::string& bucket() const { return name_.first; }
  const std::string& key() const { return name_.second; }
  std::string BucketUrl() const { return s3_.UrlOf(bucket()); }
  std::string Url(const std::string& query = "") const;
  // A refusal is an error, unless it is one of those `expected`.
  absl::StatusOr<AwsResponse> Send(AwsRequest request,
                                   std::initializer_list<std::string_view> expected = {}) const;

 private:
  S3& s3_;
  std::pair<std::string, std::string> name_;
};

std::unique_ptr<Output> WriteToObject(std::shared_ptr<S3> s3, const Object& object);
std::unique_ptr<Input> ReadFromObject(std::shared_ptr<S3> s3, const Object& object);
absl::Status DeleteObject(S3& s3, const Object& object);

}  // namespace weir::blobs

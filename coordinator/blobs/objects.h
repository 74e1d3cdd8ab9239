// Blobs as objects in S3.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "coordinator/blobs/s3.h"
#include "coordinator/blobs/streams.h"

namespace weir::blobs {

struct Object {
  std::string name;  // "s3://BUCKET/KEY", where the key ends with the blob's id.
  uint64_t size = 0;
};

std::unique_ptr<Output> WriteToObject(std::shared_ptr<S3> s3, const Object& object);
std::unique_ptr<Input> ReadFromObject(std::shared_ptr<S3> s3, const Object& object);
absl::Status DeleteObject(S3& s3, const Object& object);

}  // namespace weir::blobs

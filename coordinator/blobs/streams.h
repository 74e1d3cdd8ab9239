// What the data folder and a bucket each provide. storage.h adds the checks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace weir::blobs {

class Output {
 public:
  virtual ~Output() = default;

  virtual absl::Status Add(std::string_view bytes) = 0;
  // Makes them durable.
  virtual absl::Status Finish() = 0;
  // True if a write got no answer, so that it may land after a deletion.
  virtual bool MayStillWrite() const { return false; }
};

class Input {
 public:
  virtual ~Input() = default;

  // The next bytes, up to `most`. None means that there are no more.
  virtual absl::StatusOr<std::string> Read(size_t most) = 0;
};

}  // namespace weir::blobs

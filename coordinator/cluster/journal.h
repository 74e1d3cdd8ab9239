#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace weir::cluster {

// The one log that a cluster's replicas share. Its *head* is the serialized Position of its last
// entry.
class Journal {
 public:
  struct Reading {
    std::string head;  // Empty if there is no cluster.
    std::vector<std::string> entries;
    uint64_t trimmed = 0;  // The last entry that has gone.
  };

  virtual ~Journal() = default;

  // Adds an entry, if the head is still `after`. Returns whether the entry is there, also from an
  // earlier try. After an error it may or may not be, or may yet come to be.
  virtual absl::StatusOr<bool> Append(const std::string& after, uint64_t index,
                                      const std::string& head, const std::string& entry) = 0;

  // Some entries from `index` on. The answer may be out of date, and may have gaps or repeats.
  virtual absl::StatusOr<Reading> Read(uint64_t index) = 0;
};

}  // namespace weir::cluster

#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "common/clock.h"

namespace weir::core {

class Records;

// What a bucket must remember across a restart. A bucket at rest has the default state.
struct BucketState {
  bool operator==(const BucketState&) const = default;

  std::chrono::nanoseconds refilled_at{};  // When the rate's allowance will be whole again.
  Time open_until;                         // Set while the breaker is not closed.
  bool asked = false;                      // A retry-after chose that time.
  uint32_t lowered_limit = 0;              // Set while overloads keep it below its limit.
};

// The stored state of each bucket. One at rest has no row.
class BucketStates {
 public:
  explicit BucketStates(Records& records) : records_(records) {}

  // Rows for which `keep` returns false are deleted.
  void Load(
      absl::FunctionRef<bool(const std::string& pool, const std::string& key, const BucketState&)>
          keep);
  void Set(const std::string& pool, const std::string& key, const BucketState& state);

 private:
  Records& records_;
};

}  // namespace weir::core

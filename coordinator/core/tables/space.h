// What gives way as the disk fills. Submissions are refused under `min_free_bytes`.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/limits.h"

namespace weir::core {

// Under this nothing is granted, which leaves the rest for the results of what is running.
constexpr uint64_t LeastFreeToGrant(uint64_t min_free_bytes) { return min_free_bytes / 2; }

// Under this a large result is not stored, and its job runs again. The store also sets this much
// aside, to start and to compact with.
constexpr uint64_t ReserveBytes(uint64_t min_free_bytes) {
  return std::min<uint64_t>(min_free_bytes / 4, kMaxReserveBytes);
}

}  // namespace weir::core

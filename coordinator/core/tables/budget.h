#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "common/limits.h"

namespace weir::core {

inline constexpr size_t kVisitsForLogLine = 32;
inline constexpr size_t kVisitsForMicrosecond = 4;

// What keeps a round short. It counts the core's work in *visits*: a look at one job, link or
// record in memory. Rows and bytes of the disk are converted to those, and are charged by Records.
//
// Each command and each background task is allowed a share. Whatever could go on for long takes a
// Step before each item, and leaves the rest for a later round or page. An item is never cut short,
// so a share is passed by at most one.
class Budget {
 public:
  void Visit(size_t visits = 1) { spent_ += visits; }
  void Copy(size_t bytes) { spent_ += bytes / kBytesForVisit; }
  void Row(size_t bytes) { spent_ += kVisitsForRow + bytes / kBytesForVisit; }
  // For a row that was in no cache.
  void Wait(std::chrono::microseconds time) { spent_ += kVisitsForMicrosecond * time.count(); }

  // From now on.
  void Allow(uint64_t visits) {
    limit_ = spent_ + visits;
    fresh_ = true;
  }
  // Whether there is room for another item. There always is for a share's first.
  bool Step() { return std::exchange(fresh_, false) || spent_++ < limit_; }
  bool IsSpent() const { return !fresh_ && spent_ >= limit_; }
  uint64_t Left() const { return spent_ < limit_ ? limit_ - spent_ : 0; }

  // Since the start.
  uint64_t spent() const { return spent_; }

 private:
  uint64_t spent_ = 0;
  uint64_t limit_ = UINT64_MAX;
  bool fresh_ = false;
};

}  // namespace weir::core

#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

#include "common/clock.h"
#include "weir/v1/admin.pb.h"

namespace weir::core {

// Counts durations into the buckets of v1::Histogram.
class Histogram {
 public:
  static constexpr std::array kBoundsInSeconds = {0.0005, 0.002, 0.01, 0.05,  0.25,  1.0,
                                                  5.0,    15.0,  60.0, 300.0, 900.0, 3600.0};

  void Add(Duration duration) {
    const double seconds = std::chrono::duration<double>(duration).count();
    ++counts_[std::ranges::lower_bound(kBoundsInSeconds, seconds) - kBoundsInSeconds.begin()];
    ++count_;
    total_seconds_ += seconds;
  }

  double MeanSeconds() const { return count_ == 0 ? 0 : total_seconds_ / count_; }

  v1::Histogram ToProto() const {
    v1::Histogram proto;
    if (count_ > 0) proto.mutable_counts()->Add(counts_.begin(), counts_.end());
    proto.set_total_seconds(total_seconds_);
    return proto;
  }

 private:
  std::array<uint64_t, kBoundsInSeconds.size() + 1> counts_{};
  uint64_t count_ = 0;
  double total_seconds_ = 0;
};

}  // namespace weir::core

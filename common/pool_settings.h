#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "common/clock.h"

namespace weir {

// The config of one pool, or of one of its keys, with every default filled in. See PoolConfig for
// what these mean.
struct PoolSettings {
  bool operator==(const PoolSettings&) const = default;

  uint32_t limit = 0;
  std::chrono::nanoseconds interval{};  // Between grants of weight 1. Zero without a rate.
  uint32_t burst = 1;
  std::optional<uint32_t> adaptive_min;
  std::optional<uint32_t> breaker_failures;
  Duration open_for{};
  Duration linger{};
};

}  // namespace weir

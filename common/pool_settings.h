#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "common/clock.h"

namespace weir {

// The config of one pool, or of one of its keys, with every default filled in. See PoolConfig for
// what these mean.
struct PoolSettings {
  bool operator==(const PoolSettings&) const = default;

  // The most weight that one claim may have, and which setting decides that.
  uint32_t Heaviest() const { return std::min(limit, std::max(per_period, burst)); }
  const char* NameOfBound() const { return Heaviest() == limit ? "limit" : "whole rate"; }

  uint32_t limit = 0;
  std::string rate;                     // As it was written.
  std::chrono::nanoseconds interval{};  // Between grants of weight 1. Zero without a rate.
  uint32_t per_period = UINT32_MAX;     // The rate's count.
  uint32_t burst = 1;
  std::optional<uint32_t> adaptive_min;
  std::optional<uint32_t> breaker_failures;
  Duration open_for{};
  Duration linger{};
};

}  // namespace weir

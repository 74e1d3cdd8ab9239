#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "weir/v1/config.pb.h"

namespace weir {

inline constexpr uint64_t kLargestMaxValue = uint64_t{64} << 30;

struct Fault {
  std::string field;  // Such as "types.embed.pools".
  std::string cause;
};

// The first value in `config` that is out of bounds, or that contradicts another.
std::optional<Fault> FindFault(const v1::Config& config);

}  // namespace weir

#pragma once

#include <cstdint>

namespace weir::core {

// Names one call or stream. Never 0, and never reused.
using CallId = uint64_t;

}  // namespace weir::core

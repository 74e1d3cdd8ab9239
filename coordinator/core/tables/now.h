#pragma once

#include "common/clock.h"

namespace weir::core {

// A reading of the host's two clocks.
struct Now {
  Time steady;
  WallTime wall;
};

}  // namespace weir::core

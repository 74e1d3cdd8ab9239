#pragma once

#include <optional>

#include "common/clock.h"

namespace weir::core {

// A reading of the host's two clocks.
struct Now {
  Time steady;
  WallTime wall;
};

// What a cluster's journal says of the core's clock.
struct JournalTime {
  // How far it is ahead of the steady one. Without this, the wall clock says how long it has been
  // since the last commit.
  std::optional<Duration> ahead;
  // The last entry's, which may be far past the last commit's. Standbys may be carrying it on.
  Time last;
};

}  // namespace weir::core

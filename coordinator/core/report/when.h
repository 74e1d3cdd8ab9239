#pragma once

#include <fmt/format.h>

#include <string>

#include "absl/time/time.h"
#include "common/text.h"
#include "coordinator/core/state/context.h"

namespace weir::core {

// A time to come, such as "12:00:05 UTC (in 5s)".
inline std::string When(const Context& c, Time time) {
  const char* format = time - c.now() < std::chrono::hours(12) ? "%H:%M:%S" : "%Y-%m-%d %H:%M:%S";
  const absl::Time wall = absl::FromUnixMicros(c.meta.ToWall(time).time_since_epoch().count());
  return fmt::format("{} UTC (in {})", absl::FormatTime(format, wall, absl::UTCTimeZone()),
                     FormatDuration(time - c.now()));
}

}  // namespace weir::core

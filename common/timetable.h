#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/clock.h"
#include "common/cron.h"
#include "weir/v1/config.pb.h"

namespace weir {

// A schedule's ticks.
//
// A time that daylight saving skips has its tick at the end of the gap, and one that it repeats has
// only the first. But an expression that matches every hour ticks whenever the local clock matches.
class Timetable {
 public:
  // Checks the whole schedule. An error starts with the field's name.
  static absl::StatusOr<Timetable> Of(const v1::ScheduleConfig& schedule);

  WallTime After(WallTime time) const;
  std::vector<WallTime> Next(WallTime after, size_t count) const;
  // The last `most` ticks that are later than `after` and no later than `until`, oldest first.
  std::vector<WallTime> Last(WallTime after, WallTime until, size_t most) const;

 private:
  absl::Time ByLocalClock(absl::Time after) const;
  absl::Time ByCalendar(absl::Time after) const;

  std::optional<Cron> cron_;
  absl::TimeZone zone_;
  Duration every_{};
};

// "30 2 * * * Europe/Rome", or "every 1m".
std::string TimingOf(const v1::ScheduleConfig& schedule);

}  // namespace weir

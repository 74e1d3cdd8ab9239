#pragma once

#include <array>
#include <bitset>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/civil_time.h"

namespace weir {

// A cron expression: a set of minutes on the calendar, with no time zone.
class Cron {
 public:
  // An error names the field that is wrong. An expression that matches no day is one.
  static absl::StatusOr<Cron> Parse(const std::string& text);

  // The first match at or after `from`.
  absl::CivilMinute FirstFrom(absl::CivilMinute from) const;
  bool MatchesEveryHour() const { return fields_[kHour].count() == 24; }

 private:
  enum Field : uint8_t { kMinute, kHour, kDay, kMonth, kWeekday };

  bool Matches(absl::CivilDay day) const;

  std::array<std::bitset<60>, 5> fields_;
  bool either_day_ = false;  // Both kinds of day are restricted, and one match is enough.
};

}  // namespace weir

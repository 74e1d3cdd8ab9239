// Times and durations, and their text and proto forms.
#pragma once

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/timestamp.pb.h>

#include <chrono>
#include <string>

#include "absl/status/statusor.h"
#include "common/limits.h"

namespace weir {

using Duration = std::chrono::microseconds;
// A reading of a clock that never steps.
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

// Later than every deadline. Never add to it.
inline constexpr Time kNever = Time::max();
inline constexpr Duration kForever = kMaxDuration;

inline Time SteadyNow() {
  return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now());
}
inline WallTime WallNow() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

inline int64_t ToMicros(Time time) { return time.time_since_epoch().count(); }
inline Time TimeFromMicros(int64_t micros) { return Time(Duration(micros)); }

// Reads "500ms", "1h30m", "7d" or "forever", in any letter case.
absl::StatusOr<Duration> ParseDuration(const std::string& text);
// Keeps about three digits: "250ms", "1.5s", "2h5m", "7d".
std::string FormatDuration(Duration duration);

// Clamps to plus or minus kForever.
Duration FromProto(const google::protobuf::Duration& duration);
google::protobuf::Duration ToProto(Duration duration);
google::protobuf::Timestamp ToProto(WallTime time);
WallTime FromProto(const google::protobuf::Timestamp& time);

}  // namespace weir

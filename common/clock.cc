#include "common/clock.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {

using google::protobuf::util::TimeUtil;
using namespace std::chrono_literals;

absl::StatusOr<Duration> ParseDuration(const std::string& text) {
  std::string rest = absl::AsciiStrToLower(text);
  if (rest == "forever") return kForever;

  // Abseil has no unit for days, so those are read as hours and scaled.
  absl::Duration days;
  absl::Duration remainder;
  bool valid = !rest.empty();
  if (const size_t d = rest.find('d'); d != std::string::npos) {
    valid = rest.find_first_not_of("+-.0123456789") == d &&
            absl::ParseDuration(rest.substr(0, d) + "h", &days);
    rest.erase(0, d + 1);
  }
  if (!valid || (!rest.empty() && !absl::ParseDuration(rest, &remainder))) {
    return Invalid("{} is not a duration; write it like 500ms, 15s, 1h30m, 7d or forever",
                   Quote(text));
  }
  if (std::min(days, remainder) < absl::ZeroDuration()) {
    return Invalid("{} is negative; the least is 0s", Quote(text));
  }
  return std::min(absl::ToChronoMicroseconds(days * 24 + remainder), kForever);
}

std::string FormatDuration(Duration duration) {
  if (duration >= kForever) return "forever";
  if (duration == 0s) return "0s";
  const auto whole = [&](Duration unit, char name, Duration subunit, char subname) {
    const int64_t parts = duration % unit / subunit;
    return parts == 0 ? fmt::format("{}{}", duration / unit, name)
                      : fmt::format("{}{}{}{}", duration / unit, name, parts, subname);
  };
  if (duration >= 24h) return whole(24h, 'd', 1h, 'h');
  if (duration >= 1h) return whole(1h, 'h', 1min, 'm');
  if (duration >= 1min) return whole(1min, 'm', 1s, 's');
  if (duration >= 999'500us) return fmt::format("{:.3g}s", duration / 1.0s);
  return fmt::format("{:.3g}ms", duration / 1.0ms);
}

Duration FromProto(const google::protobuf::Duration& duration) {
  constexpr int64_t kMaxSeconds = kForever / 1s;
  const std::chrono::seconds seconds(std::clamp(duration.seconds(), -kMaxSeconds, kMaxSeconds));
  return std::clamp<Duration>(seconds + Duration(duration.nanos() / 1000), -kForever, kForever);
}

google::protobuf::Duration ToProto(Duration duration) {
  return TimeUtil::MicrosecondsToDuration(duration.count());
}

google::protobuf::Timestamp ToProto(WallTime time) {
  return TimeUtil::MicrosecondsToTimestamp(time.time_since_epoch().count());
}

WallTime FromProto(const google::protobuf::Timestamp& time) {
  return WallTime(std::chrono::seconds(time.seconds()) + Duration(time.nanos() / 1'000));
}

}  // namespace weir

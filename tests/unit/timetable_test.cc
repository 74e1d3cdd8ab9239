#include "common/timetable.h"

#include <gmock/gmock.h>

#include "common/status.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

absl::StatusOr<Timetable> TableOf(const std::string& cron, const std::string& zone = "") {
  v1::ScheduleConfig schedule;
  schedule.set_cron(cron);
  schedule.set_zone(zone);
  schedule.mutable_job()->set_type("t");
  return Timetable::Of(schedule);
}

WallTime WallTimeOf(const std::string& text) {
  absl::Time time;
  WEIR_CHECK(absl::ParseTime("%Y-%m-%d %H:%M%Ez", text, &time, nullptr));
  return WallTime(Duration(absl::ToUnixMicros(time)));
}

// On the zone's own clock.
std::vector<std::string> Ticks(const std::string& cron, const std::string& zone,
                               const std::string& after, size_t count) {
  absl::TimeZone local;
  absl::LoadTimeZone(zone, &local);
  std::vector<std::string> texts;
  for (const WallTime tick : TableOf(cron, zone)->Next(WallTimeOf(after), count)) {
    const absl::Time time = absl::FromUnixMicros(tick.time_since_epoch().count());
    texts.push_back(absl::FormatTime("%m-%d %H:%M%Ez", time, local));
  }
  return texts;
}

TEST(Timetable, ASkippedTimeRunsOnceAtTheEndOfTheGap) {
  EXPECT_THAT(Ticks("15,30 2 * * *", "Europe/Rome", "2025-03-29 12:00Z", 2),
              ElementsAre("03-30 03:00+02:00", "03-31 02:15+02:00"));
  EXPECT_THAT(Ticks("@daily", "America/Santiago", "2024-09-06 12:00Z", 3),
              ElementsAre("09-07 00:00-04:00", "09-08 01:00-03:00", "09-09 00:00-03:00"));
  EXPECT_THAT(Ticks("15,45 2 * * *", "Australia/Lord_Howe", "2025-10-04 00:00Z", 3),
              ElementsAre("10-05 02:30+11:00", "10-05 02:45+11:00", "10-06 02:15+11:00"));
}

TEST(Timetable, ARepeatedTimeRunsOnce) {
  EXPECT_THAT(Ticks("30 2 * * *", "Europe/Rome", "2025-10-25 12:00Z", 2),
              ElementsAre("10-26 02:30+02:00", "10-27 02:30+01:00"));
  EXPECT_THAT(Ticks("30 2 * * *", "Europe/Rome", "2025-10-26 02:10+01:00", 1),
              ElementsAre("10-27 02:30+01:00"));
  EXPECT_THAT(Ticks("30 23 * * *", "America/Santiago", "2024-04-06 12:00Z", 2),
              ElementsAre("04-06 23:30-03:00", "04-07 23:30-04:00"));
  EXPECT_THAT(Ticks("45 1 * * *", "Australia/Lord_Howe", "2025-04-05 00:00Z", 2),
              ElementsAre("04-06 01:45+11:00", "04-07 01:45+10:30"));
}

TEST(Timetable, WhatTicksEveryHourKeepsItsPace) {
  EXPECT_THAT(Ticks("30 * * * *", "Europe/Rome", "2025-10-26 02:00+02:00", 3),
              ElementsAre("10-26 02:30+02:00", "10-26 02:30+01:00", "10-26 03:30+01:00"));
  EXPECT_THAT(Ticks("30 * * * *", "Europe/Rome", "2025-03-30 01:00+01:00", 2),
              ElementsAre("03-30 01:30+01:00", "03-30 03:30+02:00"));
  EXPECT_THAT(Ticks("@hourly", "America/Santiago", "2024-04-06 22:30-03:00", 3),
              ElementsAre("04-06 23:00-03:00", "04-06 23:00-04:00", "04-07 00:00-04:00"));
  EXPECT_THAT(Ticks("*/15 * * * *", "Australia/Lord_Howe", "2025-04-06 01:30+11:00", 3),
              ElementsAre("04-06 01:45+11:00", "04-06 01:30+10:30", "04-06 01:45+10:30"));
}

TEST(Timetable, ReadsCronAsCronDoes) {
  EXPECT_THAT(Ticks(" 0 9\t* JAN fri-SUN ", "UTC", "2030-01-01 00:00Z", 4),
              ElementsAre("01-04 09:00+00:00", "01-05 09:00+00:00", "01-06 09:00+00:00",
                          "01-11 09:00+00:00"));
  EXPECT_THAT(Ticks("0 0 2 * 1", "UTC", "2030-01-01 00:00Z", 2),
              ElementsAre("01-02 00:00+00:00", "01-07 00:00+00:00"));
  EXPECT_THAT(Ticks("10/25 3 29 2 *", "UTC", "2030-01-01 00:00Z", 2),
              ElementsAre("02-29 03:10+00:00", "02-29 03:35+00:00"));
}

TEST(Timetable, NamesWhatIsWrong) {
  for (const auto& [cron, error] : std::map<std::string, std::string>{
           {"60 * * * *", "cron: minute: \"60\" is not from 0 to 59"},
           {"* 5-3 * * *", "cron: hour: the range"},
           {"* * */0 * *", "cron: day of month: the step"},
           {"0 0 30 feb *", "cron: day of month: none"},
           {"* * * anf *", "cron: month:"},
           {"* * * * 1,", "cron: day of week:"},
           {"0 0 0 * * *", "cron: \"0 0 0 * * *\" has 6 fields"}}) {
    EXPECT_THAT(MessageOf(TableOf(cron).status()), StartsWith(error));
  }
  for (const char* zone :
       {"europe/rome", "Mars/Base", "/etc/localtime", "localtime", "Etc/../UTC"}) {
    EXPECT_THAT(MessageOf(TableOf("@daily", zone).status()), StartsWith("zone: "));
  }
}

TEST(Timetable, FindsTheLastTicksOfALongGap) {
  const WallTime until = WallTimeOf("2030-06-01 12:00Z");
  EXPECT_THAT(TableOf("* * * * *")->Last(WallTime(), until, 2),
              ElementsAre(until - std::chrono::minutes(1), until));
  EXPECT_THAT(TableOf("@yearly")->Last(WallTimeOf("2029-01-01 00:00Z"), until, 9),
              ElementsAre(WallTimeOf("2030-01-01 00:00Z")));
}

}  // namespace
}  // namespace weir

#include "tests/e2e/e2e.h"

namespace weir::test {
namespace {

using Schedules = EndToEnd;
using testing::ContainsRegex;

TEST_F(Schedules, OneIsSetRunPausedAndRemoved) {
  fleet.StartCoordinator();
  fleet.StartWorker("t", Shell("echo $WEIR_KEY $(cat) $WEIR_AT"));
  EXPECT_THAT(fleet.Weir({"schedule", "set", "s", "t", "[1]", "--every", "1s"}).out,
              HasSubstr("next: 20"));
  Eventually("a tick", [&] { return fleet.client().Get(1).ok(); });
  EXPECT_THAT(fleet.Finished(1).result(), ContainsRegex(R"(^s \[1\] 20[-0-9]+T[:0-9]+Z)"));
  EXPECT_EQ(fleet.Weir({"schedule", "pause", "s"}).out, "schedule s is paused\n");
  EXPECT_THAT(fleet.Weir({"schedule", "list"}).out, ContainsRegex("s +every 1s +t +20.* paused"));
  EXPECT_THAT(fleet.Weir({"schedule", "run", "s"}).out, HasSubstr("job "));
  EXPECT_THAT(fleet.Weir({"schedule", "resume", "s"}).out, HasSubstr("resumed"));
  EXPECT_EQ(fleet.Weir({"schedule", "remove", "s"}).out, "schedule s was removed\n");
  EXPECT_THAT(fleet.Weir({"schedule", "run", "s"}), FailsWith("no schedule named"));
  EXPECT_THAT(fleet.Weir({"schedule", "set", "s", "t", "--cron", "0 0 * 13 *"}),
              FailsWith("cron: month: "));
}

TEST_F(Schedules, AConfigIsCheckedAndItsNextRunsArePrinted) {
  const auto check = [&](const std::string& fields) {
    return fleet.Weir(
        {"config", "check", fleet.Write("a.yaml", "schedules:\n  nightly:\n" + fields)});
  };
  EXPECT_THAT(check("    {cron: 30 4 * * *, zone: Europe/Rome, job: {type: t, priority: -1}}").out,
              ContainsRegex("nightly runs next at 20[-0-9]+ 04:30 CES?T, "));
  EXPECT_THAT(check("    job: {type: t}\n    cron: 30 24 * * *"),
              FailsWith("a.yaml:4: schedules.nightly.cron: hour: \"24\" is not from 0 to 23"));
  EXPECT_THAT(check("    {every: 1m, job: {type: t, json: {a: 1}}}"),
              FailsWith("put it in quotes"));
  EXPECT_THAT(check("    {every: 1m, job: {type: t, after: [1]}}"),
              FailsWith("after: can't be set"));
  EXPECT_THAT(check("    {every: 1m, job: {type: t, pools: [nope]}}"), FailsWith("no pool named"));
  EXPECT_THAT(check("    {every: 1m, jitter: 9s, job: {type: t, deadline: 5s}}"),
              FailsWith("deadline: must be more than the delay and jitter of 9s"));
  EXPECT_THAT(check("    {every: 1m}"), FailsWith("job: type: a name is required"));
}

}  // namespace
}  // namespace weir::test

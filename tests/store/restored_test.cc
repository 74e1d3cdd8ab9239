// What the core does with a store that has lost commits.
#include "tests/store/driver.h"
#include "tests/store/support.h"

namespace weir::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::SizeIs;

constexpr const char* kHello = "instance: 'w' types: 't' slots: 9";

class Restored : public ::testing::Test {
 protected:
  // Job 1 is in the backup. Job 2 and the grants of both come after it.
  void LoseACoordinator(const std::string& yaml) {
    Driver lost(temp_ / "lost", yaml);
    lost.Submit("type: 't' json: '1'");
    ASSERT_EQ(RestoreFrom(BackupOf(lost.store()), data_), absl::OkStatus());
    lost.Submit("type: 't' json: '2'");
    lost.Connect(kHello);
    ASSERT_THAT(lost.grants(), SizeIs(2));
  }

  static void ExpectFirstGrantAfter(Driver& driver, Duration wait) {
    driver.Connect(kHello);
    driver.Pass(wait - 1us);
    EXPECT_THAT(driver.grants(), IsEmpty());
    driver.Pass(1us);
    EXPECT_THAT(driver.grants(), SizeIs(1));
  }

  TempFolder temp_;
  const std::string data_ = temp_ / "data";
};

TEST_F(Restored, IdsAndTokensPassAllThatWereIssuedEvenAfterASecondRestore) {
  LoseACoordinator("");
  Driver first(data_, "", kNoon + 1h);
  const std::string backup = BackupOf(first.store());
  const uint64_t id = first.Submit("type: 'u' json: '3'").id();
  ExpectFirstGrantAfter(first, 2min);
  const uint64_t token = first.grants().at(0).token();
  EXPECT_EQ(id, 1'893'502'800'000'001);
  EXPECT_EQ(token, 1'893'502'800'000'001);

  ASSERT_EQ(RestoreFrom(backup, temp_ / "again"), absl::OkStatus());
  Driver second(temp_ / "again", "", kNoon + 2h);
  ExpectFirstGrantAfter(second, 2min);
  EXPECT_GT(second.Submit("type: 't' json: '3'").id(), id);
  EXPECT_GT(second.grants().at(0).token(), token);
}

TEST_F(Restored, IdsJumpEvenIfTheClockWasReset) {
  LoseACoordinator("");
  EXPECT_EQ(Driver(data_, "", WallTime()).Submit("type: 't' json: '3'").id(),
            1'893'499'200'000'001);
}

TEST_F(Restored, TheWaitIsExplainedAndLogged) {
  LoseACoordinator("");
  Driver driver(data_, "");
  EXPECT_THAT(driver.Explain(1), HasSubstr("the store was restored, so nothing is granted until "
                                           "old leases end at 12:02:00 UTC (in 2m)"));
  EXPECT_THAT(driver.Ask<v1::StatsResponse>(v1::StatsRequest()).suggestions(0).text(),
              HasSubstr("Grants resume by themselves in 2m."));
  EXPECT_THAT(driver.log(), HasSubstr("the store was restored"));
  driver.Pass(2min);
  EXPECT_THAT(driver.log(), HasSubstr("grants resume"));
  EXPECT_EQ(driver.Explain(1), "no worker serves type t");
}

TEST_F(Restored, TheWaitCoversTheLeaseAndTheLongestLinger) {
  LoseACoordinator("");
  Driver driver(data_, R"(
lease: 3m
pools:
  a: {limit: 1, linger: 10s}
  b: {limit: 1, per_key: true, overrides: {slow: {linger: 20s}}})");
  ExpectFirstGrantAfter(driver, 3min + 20s);
}

TEST_F(Restored, TheWaitForTheStoredLeaseOutlastsARestartAndAClockStep) {
  LoseACoordinator("lease: 10m");
  Driver(data_, "").Pass(1min);
  Driver driver(data_, "", kNoon + 1h);
  ExpectFirstGrantAfter(driver, 10min);
}

TEST_F(Restored, ARestartAfterTheWaitIsAnOrdinaryOne) {
  LoseACoordinator("");
  Driver(data_, "").Pass(2min);
  Driver driver(data_, "", kNoon + 1h);
  driver.Connect(kHello);
  EXPECT_THAT(driver.grants(), SizeIs(1));
  EXPECT_EQ(driver.Submit("type: 't' json: '3'").id(), 1'893'499'200'000'001);
}

}  // namespace
}  // namespace weir::testing

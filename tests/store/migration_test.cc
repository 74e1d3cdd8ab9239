#include "tests/store/support.h"

namespace weir::testing {
namespace {

using core::Table;

// Leaves a trace of each time that it takes effect.
Migration Append(const std::string& text) {
  return [text](Store& store) {
    return ChangeOf(Table::kKeys, "trace", store.Get(Table::kKeys, "trace").value() + text);
  };
}

class MigrationTest : public ::testing::Test {
 protected:
  MigrationTest() {
    const auto store = Store::Open(data_).value();
    store->Commit(ChangeOf(Table::kMeta, core::kFormatRow, "1"));
    store->Commit(ChangeOf(Table::kKeys, "trace", "1"));
    original_ = ContentsOf(*store);
  }

  // The format and the trace.
  std::string OpenWith(const std::vector<Migration>& steps) {
    const auto store = Store::Open(data_, {.migrations = steps});
    if (!store.ok()) return MessageOf(store.status());
    return (*store)->Get(Table::kMeta, core::kFormatRow).value() + ": " +
           (*store)->Get(Table::kKeys, "trace").value();
  }

  void ExpectCheckpointOfOriginal() {
    EXPECT_THAT(NamesIn(data_), ElementsAre("format-1", "weir-store"));
    const auto checkpoint = Store::Open(data_ + "/format-1", {.migrations = {}}).value();
    EXPECT_EQ(ContentsOf(*checkpoint), original_);
    EXPECT_TRUE(IsRestored(*checkpoint));
  }

  TempFolder temp_;
  std::string data_ = temp_ / "data";
  Contents original_;
};

TEST(Migrations, ReachTheCurrentFormat) { EXPECT_EQ(Migrations().size() + 1, core::kOldestFormat); }

TEST_F(MigrationTest, StepsRunOnceInOrderAfterACheckpoint) {
  EXPECT_EQ(OpenWith({Append("2"), Append("3")}), "3: 123");
  EXPECT_EQ(OpenWith({Append("2"), Append("3")}), "3: 123");
  ExpectCheckpointOfOriginal();
  EXPECT_FALSE(IsRestored(*Store::Open(data_).value()));
}

TEST_F(MigrationTest, EachUpgradeHasItsOwnCheckpoint) {
  EXPECT_EQ(OpenWith({Append("2")}), "2: 12");
  EXPECT_EQ(OpenWith({Append("2"), Append("3")}), "3: 123");
  EXPECT_THAT(NamesIn(data_), ElementsAre("format-1", "format-2", "weir-store"));
}

TEST_F(MigrationTest, AStaleCheckpointIsReplaced) {
  Store::Open(data_ + "/format-1").value()->Commit(NthCommit(1));
  EXPECT_EQ(OpenWith({Append("2")}), "2: 12");
  ExpectCheckpointOfOriginal();
}

TEST_F(MigrationTest, AFailedStepResumesAndKeepsTheFirstCheckpoint) {
  const Migration fail = [](Store& store) {
    store.Commit(ChangeOf(Table::kKeys, "part", ""));
    return absl::DataLossError("a bad row");
  };
  EXPECT_THAT(OpenWith({fail}), AllOf(HasSubstr("migrating from format 1 failed: a bad row"),
                                      HasSubstr("--data " + data_ + "/format-1")));
  EXPECT_EQ(OpenWith({Append("2")}), "2: 12");
  ExpectCheckpointOfOriginal();
}

TEST_F(MigrationTest, ACrashBetweenStepsResumes) {
  const Migration crash = [&](Store& /*store*/) {
    CopyFolder(data_, temp_ / "crashed");
    return core::Changes();
  };
  OpenWith({Append("2"), crash});
  data_ = temp_ / "crashed";
  EXPECT_EQ(OpenWith({Append("2"), Append("3")}), "3: 123");
  ExpectCheckpointOfOriginal();
}

TEST_F(MigrationTest, ANewerFormatIsLeftAlone) {
  Store::Open(data_).value()->Commit(ChangeOf(Table::kMeta, core::kFormatRow, "3"));
  EXPECT_EQ(OpenWith({Append("2")}), "3: 1");
  EXPECT_THAT(NamesIn(data_), ElementsAre("weir-store"));
}

}  // namespace
}  // namespace weir::testing

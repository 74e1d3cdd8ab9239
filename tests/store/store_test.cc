#include <rocksdb/env.h>

#include <filesystem>
#include <functional>
#include <mutex>
#include <thread>

#include "coordinator/core/tables/records.h"
#include "tests/store/support.h"

namespace weir::testing {
namespace {

using core::Table;

TEST(Store, SaysWhyItCannotTakeTheLock) {
  const TempFolder temp;
  const auto first = Store::Open(temp / "data").value();
  EXPECT_THAT(MessageOf(Store::Open(temp / "data").status()),
              HasSubstr("in use by another coordinator"));
  std::filesystem::create_directories(temp / "odd/weir-store/LOCK");
  EXPECT_THAT(MessageOf(Store::Open(temp / "odd").status()), HasSubstr("Is a directory"));
}

TEST(Store, IsReadableOnlyByItsOwner) {
  const TempFolder temp;
  const auto store = Store::Open(temp / "data").value();
  ASSERT_EQ(store->Checkpoint(temp / "copy"), absl::OkStatus());
  ASSERT_EQ(RestoreFrom(BackupOf(*store), temp / "restored"), absl::OkStatus());
  for (const std::string folder : {"data", "copy", "restored"}) {
    EXPECT_EQ(std::filesystem::status(temp / (folder + "/weir-store")).permissions(),
              std::filesystem::perms::owner_all)
        << folder;
  }
}

TEST(Store, ItsSizeFollowsItsCommits) {
  const TempFolder temp;
  const auto store = Store::Open(temp / "data").value();
  const uint64_t before = store->SizeOnDisk();
  store->Commit(ChangeOf(Table::kKeys, "row", std::string(kMiB, 'v')));
  EXPECT_NEAR(store->SizeOnDisk() - before, kMiB, 64 * kKiB);
}

TEST(Store, ALargeValueIsWrittenOnce) {
  const TempFolder temp;
  const auto store = Store::Open(temp / "data").value();
  core::Records records(*store);
  records.Put(Table::kSpecs, core::NumberRow(1), std::string(kMiB, 'v'));
  store->Commit(records.TakeChanges());
  const uint64_t before = store->SizeOnDisk();
  records.Put(Table::kSpecs, core::NumberRow(2), "its neighbour");
  store->Commit(records.TakeChanges());
  EXPECT_LT(store->SizeOnDisk() - before, 64 * kKiB);
  EXPECT_EQ(records.Get(Table::kSpecs, core::NumberRow(1)), std::string(kMiB, 'v'));
}

}  // namespace
}  // namespace weir::testing

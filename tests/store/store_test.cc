#include <rocksdb/env.h>

#include <filesystem>
#include <functional>
#include <mutex>
#include <random>
#include <thread>

#include "coordinator/core/tables/records.h"
#include "coordinator/store/reclaimer.h"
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

// Leaves a stopped store whose files hold that much, all of it deleted.
void FillAndEmpty(const std::string& folder, uint64_t mebibytes) {
  std::mt19937 random(1);
  std::string value(kMiB, '\0');
  core::Changes deletions;
  {
    const auto store = Store::Open(folder, {.table_buffer_bytes = 64 * kMiB}).value();
    for (uint64_t row = 0; row < mebibytes; ++row) {
      std::ranges::generate(value, random);
      store->Commit(ChangeOf(Table::kKeys, core::NumberRow(row), value));
      deletions[static_cast<size_t>(Table::kKeys)][core::NumberRow(row)];
    }
  }
  Store::Open(folder).value()->Commit(deletions);
}

TEST(Reclaimer, GivesBackMuchWasteAtAnyTimeAndALittleWhenSpaceIsShort) {
  for (const bool low : {false, true}) {
    const TempFolder temp;
    FillAndEmpty(temp / "data", low ? 3 : 20);
    const auto store = Store::Open(temp / "data").value();
    ASSERT_GT(store->SizeOnDisk(), 3 * kMiB);
    const Reclaimer reclaimer(*store, [&] { return low ? UINT64_MAX : 4 * kMiB; });
    EXPECT_EQ(std::filesystem::file_size(temp / "data/weir-store/RESERVE"),
              low ? kMaxReserveBytes : kMiB);
    for (int looks = 0; store->SizeOnDisk() > kMiB; ++looks) {
      ASSERT_LT(looks, 6000) << "the space never came back";
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

TEST(Store, IsCreatedOnlyInAnEmptyFolder) {
  const TempFolder temp;
  std::filesystem::create_directories(temp / "volume/weir-store/lost+found");
  EXPECT_EQ(Store::Open(temp / "volume").status(), absl::OkStatus());
  std::filesystem::create_directories(temp / "used/weir-store");
  WriteFile(temp / "used/weir-store/IDENTITY", "");
  EXPECT_TRUE(absl::IsDataLoss(Store::Open(temp / "used").status()));
}

}  // namespace
}  // namespace weir::testing

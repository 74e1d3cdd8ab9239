#include "coordinator/store/backup.h"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "coordinator/blobs/storage.h"
#include "coordinator/store/backup_file.h"
#include "coordinator/store/salvage.h"
#include "tests/store/support.h"

namespace weir::testing {
namespace {

using core::Table;

class BackupTest : public ::testing::Test {
 protected:
  // Also checks that nothing is left behind.
  std::string RefusalOf(const std::string& backup) {
    const absl::Status status = RestoreFrom(backup, temp_ / "new");
    EXPECT_FALSE(std::filesystem::exists(temp_ / "new"));
    return MessageOf(status);
  }

  TempFolder temp_;
  std::unique_ptr<Store> store_ = Store::Open(temp_ / "live").value();
};

TEST_F(BackupTest, ShowsTheStoreAsItWasAtTheStart) {
  for (int number = 1; number <= 50; ++number) store_->Commit(NthCommit(number));
  Backup backup(*store_);
  for (int number = 51; number <= 99; ++number) store_->Commit(NthCommit(number));
  const std::string bytes = backup.Next().value();
  ASSERT_EQ(backup.Next().value(), "");

  ASSERT_EQ(RestoreFrom(bytes, temp_ / "new"), absl::OkStatus());
  EXPECT_THAT(NamesIn(temp_ / "new"), ElementsAre("weir-store"));
  const auto restored = Store::Open(temp_ / "new").value();
  EXPECT_TRUE(ContentsOf(*restored) == ContentsAfter(50));
  EXPECT_TRUE(IsRestored(*restored));
  EXPECT_FALSE(IsRestored(*store_));
}

TEST_F(BackupTest, IsOfOneCommitWhileAnotherThreadCommits) {
  std::atomic<int> committed = 0;
  const std::jthread loop([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      store_->Commit(NthCommit(committed + 1));
      ++committed;
      committed.notify_one();
    }
  });
  std::vector<std::pair<int, std::string>> backups;
  for (int i = 0; i < 5; ++i) {
    committed.wait(committed);
    const int before = committed;
    backups.emplace_back(before, BackupOf(*store_));
  }
  for (const auto& [before, bytes] : backups) {
    const TempFolder temp;
    ASSERT_EQ(RestoreFrom(bytes, temp / "new"), absl::OkStatus());
    const auto restored = Store::Open(temp / "new").value();
    EXPECT_GE(LastCommitIn(*restored), before);
    EXPECT_TRUE(ContentsOf(*restored) == ContentsAfter(LastCommitIn(*restored)));
  }
}

TEST_F(BackupTest, PiecesStaySmallWhateverTheRows) {
  for (const char* row : {"a", "b"}) {
    store_->Commit(ChangeOf(Table::kExpiry, row, std::string(5 * kMiB, *row)));
  }
  Backup backup(*store_);
  std::string bytes;
  for (std::string piece; !(piece = backup.Next().value()).empty(); bytes += piece) {
    EXPECT_LE(piece.size(), kMiB);
  }
  EXPECT_EQ(backup.Next().value(), "");
  ASSERT_EQ(RestoreFrom(bytes, temp_ / "new"), absl::OkStatus());
  EXPECT_TRUE(ContentsOf(*Store::Open(temp_ / "new").value()) == ContentsOf(*store_));
  bytes.pop_back();
  EXPECT_FALSE(RestoreFrom(bytes, temp_ / "cut").ok());
  EXPECT_FALSE(std::filesystem::exists(temp_ / "cut"));
}

TEST_F(BackupTest, ARefusalNamesItsCause) {
  store_->Commit(ChangeOf(Table::kKeys, "row", "value"));
  const std::string good = BackupOf(*store_);
  EXPECT_THAT(RefusalOf(""), HasSubstr("an empty file is not a backup"));
  EXPECT_THAT(RefusalOf("lease: 15s\n"), HasSubstr("this is not a backup"));
  EXPECT_THAT(RefusalOf(good.substr(0, 40)), HasSubstr("ends too soon, after 40 bytes"));
  EXPECT_THAT(RefusalOf(good + "\n"), HasSubstr("damaged: something follows its checksum"));
  EXPECT_THAT(RefusalOf(std::string(good).replace(good.find("value"), 1, "V")),
              HasSubstr("damaged: its checksum does not match"));

  BackupWriter newer(core::kFormatVersion + 1);
  newer.StartTable("unheard of");
  newer.AddRow("row", "value");
  newer.Finish();
  EXPECT_THAT(RefusalOf(newer.Take(kMiB)), HasSubstr("use a newer weir"));

  std::ifstream folder(temp_ / "live");
  EXPECT_THAT(MessageOf(Restore(folder, temp_ / "new")), HasSubstr("cannot read the backup"));
}

TEST_F(BackupTest, EveryCutAndEveryFlippedBitIsNoticed) {
  store_->Commit(ChangeOf(Table::kKeys, "row", "value"));
  const std::string good = BackupOf(*store_);
  const auto read = [](const std::string& bytes) {
    std::istringstream in(bytes);
    return MessageOf(ReadBackup(in, [](Table, const std::string&, const std::string&) {}));
  };
  ASSERT_EQ(read(good), "");
  for (size_t at = 1; at < good.size(); ++at) {
    ASSERT_THAT(read(good.substr(0, at)), HasSubstr("cut short")) << at;
  }
  for (size_t bit = 0; bit < 8 * good.size(); ++bit) {
    std::string bytes = good;
    bytes[bit / 8] ^= 1 << bit % 8;
    ASSERT_THAT(read(bytes), HasSubstr(bit / 8 <= good.find('\n') ? "not a backup" : "damaged"));
  }
}

class BackupOfBlobs : public BackupTest {
 protected:
  static std::string Id(const char* digit) { return std::string(31, '0') + digit; }

  store::BlobRecord AddBlob(const std::string& id, const std::string& bytes,
                            store::BlobRecord::State state = store::BlobRecord::READY) {
    store::BlobRecord record;
    record.set_state(state);
    record.mutable_blob()->set_id(id);
    record.mutable_blob()->set_size(bytes.size());
    const auto writer = storage_.Write(record).value();
    EXPECT_EQ(writer->Add(bytes), absl::OkStatus());
    record.mutable_blob()->set_sha256(writer->Finish().value());
    store_->Commit(ChangeOf(Table::kBlobs, id, record.SerializeAsString()));
    return record;
  }

  absl::StatusOr<std::string> Take() {
    Backup backup(*store_, &storage_);
    EXPECT_TRUE(storage_.AreSweepsPaused());
    for (std::string bytes;;) {
      WEIR_ASSIGN_OR_RETURN(const std::string piece, backup.Next());
      if (piece.empty()) return bytes;
      bytes += piece;
    }
  }

  const blobs::Storage storage_{temp_ / "live"};
  const std::string large_ = std::string(2 * kMiB, 'x') + "the end";
};

TEST_F(BackupOfBlobs, RestoresTheReadyOnesWithoutTheStoresId) {
  AddBlob(Id("a"), large_);
  AddBlob(Id("b"), "dead", store::BlobRecord::DEAD);
  AddBlob(Id("c"), "");
  AddBlob(Id("d"), "coming", store::BlobRecord::UPLOADING);
  store_->Commit(ChangeOf(Table::kMeta, core::kStoreIdRow, "production"));
  const std::string bytes = Take().value();
  EXPECT_FALSE(storage_.AreSweepsPaused());
  ASSERT_EQ(RestoreFrom(bytes, temp_ / "new"), absl::OkStatus());
  EXPECT_THAT(NamesIn(temp_ / "new/blobs"), ElementsAre(Id("a"), Id("c")));
  EXPECT_TRUE(ReadFile(temp_ / ("new/blobs/" + Id("a"))) == large_);
  EXPECT_EQ(ContentsOf(*Store::Open(temp_ / "new").value()).size(), 2);

  std::filesystem::remove_all(temp_ / "new/weir-store");
  EXPECT_THAT(MessageOf(RestoreFrom(bytes, temp_ / "new")), HasSubstr("another store's"));
}

TEST_F(BackupOfBlobs, ASeedHasEveryRecordAndNoBytes) {
  AddBlob(Id("a"), large_);
  AddBlob(Id("b"), "dead", store::BlobRecord::DEAD);
  store_->Commit(ChangeOf(Table::kMeta, core::kStoreIdRow, "production"));
  std::istringstream seed(BackupOf(*store_));
  EXPECT_LT(seed.str().size(), kMiB);
  EXPECT_THAT(RefusalOf(seed.str()), HasSubstr("lacks some of its large values"));
  ASSERT_EQ(ReplaceWithCopy(seed, temp_ / "", temp_ / "scratch"), absl::OkStatus());
  EXPECT_TRUE(ContentsOf(*Store::Open(temp_ / "").value()) == ContentsOf(*store_));
}

TEST_F(BackupOfBlobs, DamageIsRefusedAndLeavesNothing) {
  AddBlob(Id("a"), "first");
  store::BlobRecord record = AddBlob(Id("b"), large_);
  std::string bytes = Take().value();
  EXPECT_THAT(RefusalOf(bytes.substr(0, kMiB)), HasSubstr("ends too soon"));
  EXPECT_THAT(RefusalOf(bytes.replace(bytes.find("the end"), 1, "T")), HasSubstr("wrong digest"));

  record.mutable_blob()->set_id("../outside");
  BackupWriter odd(core::kFormatVersion);
  odd.StartTable("blobs");
  odd.AddRow("../outside", record.SerializeAsString());
  odd.StartTable(kBlobBytesTable);
  odd.AddRow("../outside", "x");
  EXPECT_THAT(RefusalOf(odd.Take(kMiB)), HasSubstr("out of place"));
}

TEST_F(BackupOfBlobs, SalvageKeepsThoseThatHaveRecords) {
  AddBlob(Id("a"), "kept");
  store_->Commit(ChangeOf(Table::kMeta, core::kFormatRow, std::to_string(core::kFormatVersion)));
  WriteFile(temp_ / ("live/blobs/" + Id("b")), "its record is lost");
  store_.reset();
  std::filesystem::remove(temp_ / "live/weir-store/CURRENT");
  ASSERT_EQ(Salvage(temp_ / "live"), absl::OkStatus());
  EXPECT_THAT(NamesIn(temp_ / "live/blobs"), ElementsAre(Id("a")));
}

TEST_F(BackupTest, AStoreIsNeverOverwritten) {
  const std::string empty = BackupOf(*store_);
  store_->Commit(NthCommit(1));
  store_.reset();
  EXPECT_THAT(MessageOf(RestoreFrom(empty, temp_ / "live")), HasSubstr("already has a store"));
  EXPECT_TRUE(ContentsOf(*Store::Open(temp_ / "live").value()) == ContentsAfter(1));
}

TEST_F(BackupTest, WhatAnInterruptedRestoreLeftIsDiscarded) {
  Store::Open(temp_ / "new/weir-restoring").value()->Commit(NthCommit(7));
  WriteFile(temp_ / "new/weir.yaml", "");
  store_->Commit(NthCommit(1));
  ASSERT_EQ(RestoreFrom(BackupOf(*store_), temp_ / "new"), absl::OkStatus());
  EXPECT_THAT(NamesIn(temp_ / "new"), ElementsAre("weir-store", "weir.yaml"));
  EXPECT_TRUE(ContentsOf(*Store::Open(temp_ / "new").value()) == ContentsAfter(1));
}

}  // namespace
}  // namespace weir::testing

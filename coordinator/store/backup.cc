#include "coordinator/store/backup.h"

#include <fmt/ranges.h>
#include <rocksdb/db.h>
#include <rocksdb/snapshot.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/blobs/storage.h"
#include "coordinator/core/tables/blobs.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/store/backup_file.h"
#include "coordinator/store/database.h"
#include "coordinator/store/folders.h"
#include "coordinator/store/load_backup.h"
#include "coordinator/store/loader.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPieceBytes = kMiB;

absl::Status LoadReplica(std::istream& backup, const std::string& folder) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(folder));
  Loader loader(*store, /*replica=*/true);
  WEIR_RETURN_IF_ERROR(
      ReadBackup(backup, [&](core::Table table, std::string row, std::string value) {
        loader.Change(table, std::move(row), std::move(value));
      }));
  loader.Commit();
  return absl::OkStatus();
}

}  // namespace

struct Backup::Cursor {
  Cursor(Store& store, const blobs::Storage* blob_storage)
      : storage(blob_storage),
        pause(storage != nullptr ? storage->PauseSweeps() : nullptr),
        snapshot(&store.database().db()),
        families(store.database().families()) {
    families.snapshot = snapshot.snapshot();
    // Damage to what only a backup reads is no reason to stop the coordinator.
    families.check = [this](const rocksdb::Status& read) {
      status.Update(At("cannot read the store", FromRocks(read)));
    };
    const std::optional<std::string> format = families.Get(core::Table::kMeta, core::kFormatRow);
    writer.emplace(format ? std::stoul(*format) : core::kFormatVersion);
  }

  // Writes rows until the piece is full or the table ends.
  void Step() {
    if (rest.begin.empty()) writer->StartTable(core::kTableNames[table]);
    const core::Range rows = std::exchange(rest, {});
    families.Scan(static_cast<core::Table>(table), rows,
                  [&](std::string_view row, std::string_view value) {
                    if (writer->size() >= kPieceBytes && !row.empty()) {
                      rest.begin = row;
                      return false;
                    }
                    writer->AddRow(row, value);
                    return true;
                  });
    if (rest.begin.empty() && ++table == core::kTables) writer->StartTable(kBlobBytesTable);
  }

  // Writes a piece of a blob, or the end of the backup.
  absl::Status StepInBlobs() {
    if (!blob && storage != nullptr) OpenNextBlob();
    if (!blob) {
      writer->Finish();
      finished = true;
      return absl::OkStatus();
    }
    const absl::StatusOr<std::string> piece = blob->Next();
    if (absl::IsDataLoss(piece.status())) {
      damaged.emplace(blob_id, MessageOf(piece.status()));
      writer->AddRow("", blob_id);
      blob.reset();
      return absl::OkStatus();
    }
    WEIR_RETURN_IF_ERROR(At("cannot back up a large value", piece.status()));
    writer->AddRow(blob_id, *piece);
    if (piece->empty()) blob.reset();
    return absl::OkStatus();
  }

  void OpenNextBlob() {
    families.Scan(core::Table::kBlobs, {.begin = blob_id + '\0'},
                  [&](std::string_view id, std::string_view value) {
                    const auto record = core::Parse<store::BlobRecord>(value);
                    if (record.state() != store::BlobRecord::READY) return true;
                    blob_id = id;
                    blob = storage->Read(record);
                    return false;
                  });
  }

  // Logs each damaged blob, and returns the jobs that have any.
  std::set<uint64_t> ReportDamage() {
    std::set<uint64_t> jobs;
    families.Scan(core::Table::kBlobUses, {}, [&](std::string_view row, std::string_view /*none*/) {
      const auto found = damaged.find(core::Blobs::IdInUse(row));
      if (found == damaged.end()) return true;
      jobs.insert(core::NumberOf(row));
      Log(Level::kError, "a backup lacks a large value",
          {{"job", core::NumberOf(row)}, {"error", found->second}});
      return true;
    });
    return jobs;
  }

  const blobs::Storage* const storage;
  const std::shared_ptr<void> pause;  // Before `snapshot`.
  rocksdb::ManagedSnapshot snapshot;
  Families families;
  size_t table = 0;
  core::Range rest;
  std::optional<BackupWriter> writer;
  std::string blob_id;
  std::unique_ptr<blobs::Reader> blob;
  std::map<std::string, std::string, std::less<>> damaged;  // What is wrong, by id.
  bool finished = false;
  absl::Status status;
};

Backup::Backup(Store& store, const blobs::Storage* storage)
    : cursor_(std::make_unique<Cursor>(store, storage)) {}

Backup::~Backup() = default;

absl::StatusOr<std::string> Backup::Next() {
  Cursor& cursor = *cursor_;
  while (cursor.status.ok() && !cursor.finished && cursor.writer->size() < kPieceBytes) {
    cursor.table < core::kTables ? cursor.Step() : cursor.status.Update(cursor.StepInBlobs());
  }
  WEIR_RETURN_IF_ERROR(cursor.status);
  return cursor.writer->Take(kPieceBytes);
}

absl::Status Backup::Damage() const {
  if (cursor_->damaged.empty()) return absl::OkStatus();
  const std::set<uint64_t> jobs = cursor_->ReportDamage();
  std::vector<uint64_t> named(jobs.begin(), jobs.end());
  named.resize(std::min(named.size(), kMaxDamagedValuesNamed));
  std::string whose = "that no job has taken";
  if (!jobs.empty())
    whose = fmt::format("of job{} {}", jobs.size() > 1 ? "s" : "", fmt::join(named, ", "));
  if (jobs.size() > named.size())
    whose += fmt::format(" and {} more, which the coordinator logs", jobs.size() - named.size());
  return Error(
      Code::kDataLoss, "the backup lacks {} {}: {}; it has all the rest, and can be restored",
      Count(cursor_->damaged.size(), "large value"), whose, cursor_->damaged.begin()->second);
}

absl::Status Restore(std::istream& backup, const std::string& folder, const std::string& bucket) {
  if (HasStore(folder)) {
    return Error(Code::kAlreadyExists,
                 "the data folder {} already has a store; move {} away, or choose another folder "
                 "with --data",
                 folder, StorePath(folder));
  }
  std::error_code ignored;
  const bool existed = fs::exists(folder, ignored);
  absl::Status status = LoadBackup(backup, folder, bucket);
  if (!status.ok() && !existed) fs::remove(folder, ignored);
  return status;
}

absl::Status ReplaceWithCopy(std::istream& backup, const std::string& folder,
                             const std::string& scratch) {
  WEIR_RETURN_IF_ERROR(LoadReplica(backup, scratch));
  std::error_code error;
  if (fs::exists(StorePath(folder), error))
    fs::rename(StorePath(folder), scratch + "/replaced", error);
  if (!error) fs::rename(StorePath(scratch), StorePath(folder), error);
  if (error) return SystemError("cannot replace " + StorePath(folder), error.value());
  return SyncFolder(*rocksdb::Env::Default(), folder);
}

}  // namespace weir

#include "coordinator/store/backup.h"

#include <rocksdb/db.h>
#include <rocksdb/snapshot.h>

#include <filesystem>
#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "coordinator/store/backup_file.h"
#include "coordinator/store/folders.h"
#include "coordinator/store/log_repair.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPieceBytes = kMiB;
constexpr size_t kCommitBytes = 4 * kMiB;
constexpr size_t kRowBytes = 100;  // About what a commit spends on each, beside its contents.

bool HasStore(const std::string& folder) {
  std::error_code error;
  return !fs::is_empty(StorePath(folder), error) && !error;
}

absl::Status Load(std::istream& backup, const std::string& folder) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(folder));
  // First, because a backup made soon after a restore has its own, with a wait that must be kept.
  core::Changes changes;
  changes[static_cast<size_t>(core::Table::kMeta)][core::kRestoredRow] = "";
  size_t bytes = 0;
  WEIR_RETURN_IF_ERROR(
      ReadBackup(backup, [&](core::Table table, std::string row, std::string value) {
        bytes += kRowBytes + row.size() + value.size();
        changes[static_cast<size_t>(table)].insert_or_assign(std::move(row), std::move(value));
        if (bytes < kCommitBytes) return;
        store->Commit(std::exchange(changes, {}));
        bytes = 0;
      }));
  store->Commit(changes);
  return absl::OkStatus();
}

absl::Status BuildBeside(rocksdb::Env& env, std::istream& backup, const std::string& folder,
                         const std::string& draft) {
  std::error_code error;
  fs::remove_all(StorePath(draft), error);  // What an interrupted restore left.
  if (error) return SystemError("cannot remove " + StorePath(draft), error.value());
  WEIR_RETURN_IF_ERROR(Load(backup, draft));
  // This fails if a coordinator has made a store there since.
  fs::rename(StorePath(draft), StorePath(folder), error);
  if (error) return SystemError("cannot create " + StorePath(folder), error.value());
  return SyncFolder(env, folder);
}

}  // namespace

struct Backup::Cursor {
  explicit Cursor(Store& store) : snapshot(store.db_.get()), families(store.families_) {
    families.snapshot = snapshot.snapshot();
    // Damage to what only a backup reads is no reason to stop the coordinator.
    families.check = [this](const rocksdb::Status& read) { status.Update(FromRocks(read)); };
  }

  // Writes rows until the piece is full or the table ends.
  void Step() {
    if (rest.begin.empty()) writer.StartTable(core::kTableNames[table]);
    const core::Range rows = std::exchange(rest, {});
    families.Scan(static_cast<core::Table>(table), rows,
                  [&](std::string_view row, std::string_view value) {
                    if (writer.size() >= kPieceBytes && !row.empty()) {
                      rest.begin = row;
                      return false;
                    }
                    writer.AddRow(row, value);
                    return true;
                  });
    if (rest.begin.empty() && ++table == core::kTableNames.size()) writer.Finish();
  }

  rocksdb::ManagedSnapshot snapshot;
  Families families;
  size_t table = 0;
  core::Range rest;
  BackupWriter writer{core::kFormatVersion};
  absl::Status status;
};

Backup::Backup(Store& store) : cursor_(std::make_unique<Cursor>(store)) {}

Backup::~Backup() = default;

absl::StatusOr<std::string> Backup::Next() {
  Cursor& cursor = *cursor_;
  while (cursor.status.ok() && cursor.table < core::kTableNames.size() &&
         cursor.writer.size() < kPieceBytes) {
    cursor.Step();
  }
  WEIR_RETURN_IF_ERROR(At("cannot read the store", cursor.status));
  return cursor.writer.Take(kPieceBytes);
}

absl::Status Restore(std::istream& backup, const std::string& folder) {
  if (HasStore(folder)) {
    return Error(Code::kAlreadyExists,
                 "the data folder {} already has a store; move {} away, or choose another folder "
                 "with --data",
                 folder, StorePath(folder));
  }
  rocksdb::Env& env = *rocksdb::Env::Default();
  std::error_code ignored;
  const bool existed = fs::exists(folder, ignored);
  const std::string draft = fs::path(folder) / "weir-restoring";
  WEIR_RETURN_IF_ERROR(CreateFolders(env, draft));
  absl::Status status = WhileLocked(env, draft, [&] {
    absl::Status built = BuildBeside(env, backup, folder, draft);
    fs::remove_all(draft, ignored);
    return built;
  });
  if (!status.ok() && !existed) fs::remove(folder, ignored);
  return status;
}

absl::Status Salvage(const std::string& folder) {
  if (!HasStore(folder)) {
    return Error(Code::kNotFound, "there is no store in {}; name the data folder with --data",
                 folder);
  }
  WEIR_RETURN_IF_ERROR(
      At("cannot salvage " + folder, CutLogAtDamage(*rocksdb::Env::Default(), folder)));
  // Migrating is for the coordinator, which may be an older program than this one.
  return Store::Open(folder, {.migrations = {}}).status();
}

}  // namespace weir

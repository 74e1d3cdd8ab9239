#include "coordinator/store/store.h"

#include <rocksdb/utilities/checkpoint.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "common/clock.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "coordinator/store/confirmed_file.h"
#include "coordinator/store/database.h"
#include "coordinator/store/examine.h"
#include "coordinator/store/folders.h"

namespace weir {
namespace {

constexpr Duration kLongestCachedRead{16};
// So that one read, in which the thread may have lost its processor, never ends a page.
constexpr Duration kLongestChargedRead{250};
thread_local Duration waited_for_reads{};

absl::Status OpenError(const std::string& folder, const absl::Status& status) {
  if (status.ok()) return status;
  if (absl::IsAborted(status)) {
    return Error(Code::kFailedPrecondition,
                 "the data folder {} is in use by another coordinator; stop that one, or choose "
                 "another folder with --data",
                 folder);
  }
  if (!absl::IsDataLoss(status)) return At("cannot open the data folder " + folder, status);
  return Error(Code::kDataLoss,
               "cannot open the data folder {0}: {1}; keep what can be read with `weir restore "
               "--salvage --data {0}`, or go back to a backup with `weir restore FILE --data DIR` "
               "on a new folder",
               folder, MessageOf(status));
}

// Returns whether the store is still to be created.
absl::StatusOr<bool> MakeReady(rocksdb::Env& env, const std::string& path,
                               ConfirmedFile& confirmed) {
  bool blank = false;
  const auto prepare = [&]() -> absl::Status {
    WEIR_ASSIGN_OR_RETURN(const Findings findings, Examine(env, path, kMaxVerifiedBytes));
    if (!findings.damage.empty()) return absl::DataLossError(findings.damage);
    blank = findings.blank;
    env.DeleteFile(ReservePath(path)).PermitUncheckedError();  // Opening needs room.
    WEIR_RETURN_IF_ERROR(CutLogs(env, path, findings));
    if (!confirmed.Read() && env.FileExists(path + "/" + ConfirmedFile::kName).ok()) {
      Log(Level::kWarn, "the store's file CONFIRMED is unreadable, so a lost end would not show");
    }
    // Not yet the findings' own number: the last commit that they count may not have been synced.
    return confirmed.Set(confirmed.Read().value_or(std::min<uint64_t>(findings.sequence, 1)));
  };
  WEIR_RETURN_IF_ERROR(WhileLocked(env, path, prepare));
  return blank;
}

absl::Status TakeRestoredMark(Store& store, rocksdb::Env& env, const std::string& path) {
  const rocksdb::Status found = env.FileExists(RestoredMark(path));
  if (found.IsNotFound()) return absl::OkStatus();
  WEIR_RETURN_IF_ERROR(FromRocks(found));
  core::Changes changes;
  changes[static_cast<size_t>(core::Table::kMeta)][core::kRestoredRow] =
      store.Get(core::Table::kMeta, core::kRestoredRow).value_or("");
  // A replica gets what it lacks from its journal, or is marked when it leaves that behind.
  if (!store.Get(core::Table::kMeta, core::kPositionRow)) store.Commit(changes);
  return FromRocks(env.DeleteFile(RestoredMark(path)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& folder) {
  return Open(folder, Options());
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& folder,
                                                   const Options& options) {
  rocksdb::Env& env = options.env != nullptr ? *options.env : *rocksdb::Env::Default();
  const std::string path = StorePath(folder);
  if (!HasStore(folder) && HasStore(DamagedFolder(folder))) {
    return OpenError(folder, absl::DataLossError("its salvage was interrupted"));
  }
  std::error_code ignored;
  const bool existed = std::filesystem::exists(path, ignored);
  WEIR_RETURN_IF_ERROR(At("cannot create the data folder " + folder, CreateFolders(env, path)));
  // It holds payloads in the clear.
  if (!existed) std::filesystem::permissions(path, std::filesystem::perms::owner_all, ignored);

  std::unique_ptr<Store> store(new Store(folder));
  store->confirmed_ = std::make_unique<ConfirmedFile>(env, path);
  const auto open = [&]() -> absl::Status {
    WEIR_ASSIGN_OR_RETURN(const bool blank, MakeReady(env, path, *store->confirmed_));
    rocksdb::DBOptions db_options = DatabaseOptions(env);
    db_options.create_if_missing = blank;
    WEIR_ASSIGN_OR_RETURN(store->database_,
                          Database::Open(db_options, path, options.table_buffer_bytes));
    WEIR_RETURN_IF_ERROR(store->confirmed_->Set(store->database_->db().GetLatestSequenceNumber()));
    return TakeRestoredMark(*store, env, path);
  };
  WEIR_RETURN_IF_ERROR(OpenError(folder, open()));
  return store;
}

Store::Store(std::string folder) : folder_(std::move(folder)) {}

Store::~Store() {
  if (!database_) return;
  Flush();
  confirmed_->Set(database_->db().GetLatestSequenceNumber()).IgnoreError();
}

void Store::Flush() {
  database_->db().Flush({}, database_->families().handles).PermitUncheckedError();
}

std::optional<std::string> Store::Get(core::Table table, std::string_view row) {
  const Time start = SteadyNow();
  std::optional<std::string> value = database_->families().Get(table, row);
  const Duration took = SteadyNow() - start;
  if (took > kLongestCachedRead) waited_for_reads += std::min(took, kLongestChargedRead);
  return value;
}

Duration Store::TakeWaited() { return std::exchange(waited_for_reads, {}); }

void Store::Scan(core::Table table, const core::Range& range, core::Visitor visit) {
  database_->families().Scan(table, range, visit);
}

void Store::Commit(const core::Changes& changes, const std::string& position) {
  const core::Rows& meta = changes[static_cast<size_t>(core::Table::kMeta)];
  if (const auto format = meta.find(core::kFormatRow); format != meta.end() && format->second) {
    KeepOldFormat(*format->second);
  }
  size_t bytes = 0;
  for (const core::Rows& rows : changes) {
    for (const auto& [row, value] : rows) bytes += 16 + row.size() + (value ? value->size() : 0);
  }
  rocksdb::WriteBatch batch(bytes);
  for (size_t table = 0; table < changes.size(); ++table) {
    rocksdb::ColumnFamilyHandle* family = database_->families().handles[table];
    uint64_t deleted = 0;
    for (const auto& [row, value] : changes[table]) {
      OrExit(value ? batch.Put(family, row, *value) : batch.Delete(family, row));
      deleted += value ? 0 : 1;
    }
    deleted_[table] += deleted;
  }
  if (!position.empty()) {
    OrExit(batch.Put(database_->families().Of(core::Table::kMeta), core::kPositionRow, position));
  }
  if (batch.Count() == 0) return;
  rocksdb::WriteOptions options;
  options.sync = true;
  OrExit(database_->db().Write(options, &batch));
  // A file that is behind only proves less.
  confirmed_->Raise(database_->db().GetLatestSequenceNumber()).IgnoreError();
}

void Store::KeepOldFormat(const std::string& next_format) {
  const std::optional<std::string> format = Get(core::Table::kMeta, core::kFormatRow);
  if (!format || format == next_format) return;
  const std::string folder = std::filesystem::path(folder_) / ("format-" + *format);
  if (const absl::Status status = Checkpoint(folder); !status.ok()) {
    Log(Level::kError,
        "cannot keep a snapshot before migrating; stopping, with the store as it was",
        {{"error", MessageOf(status)}});
    std::_Exit(EXIT_FAILURE);
  }
  Log(Level::kInfo, "kept a snapshot for going back to the last release; delete it once you won't",
      {{"folder", folder}});
}

absl::Status Store::Checkpoint(const std::string& folder) {
  rocksdb::Env& env = *database_->db().GetEnv();
  const std::string path = StorePath(folder);
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) return SystemError("cannot remove " + path, error.value());
  WEIR_RETURN_IF_ERROR(CreateFolders(env, folder));
  rocksdb::Checkpoint* made = nullptr;
  WEIR_RETURN_IF_ERROR(FromRocks(rocksdb::Checkpoint::Create(&database_->db(), &made)));
  const std::unique_ptr<rocksdb::Checkpoint> checkpoint(made);
  WEIR_RETURN_IF_ERROR(FromRocks(checkpoint->CreateCheckpoint(path)));
  std::filesystem::permissions(path, std::filesystem::perms::owner_all, error);
  WEIR_RETURN_IF_ERROR(MarkRestored(env, path));
  return SyncFolder(env, folder);
}

uint64_t Store::SizeOnDisk() const {
  std::vector<rocksdb::Env::FileAttributes> files;
  const rocksdb::DB& db = database_->db();
  db.GetEnv()->GetChildrenFileAttributes(db.GetName(), &files).PermitUncheckedError();
  uint64_t bytes = 0;
  for (const rocksdb::Env::FileAttributes& file : files) {
    if (db.GetName() + "/" + file.name != ReservePath(db.GetName())) bytes += file.size_bytes;
  }
  return bytes;
}

uint64_t Store::BufferBytes() const { return database_->BufferBytes(); }

uint64_t Store::FreeBytes() const {
  std::error_code ignored;  // The space is then unknown, which reads as plenty.
  return std::filesystem::space(database_->db().GetName(), ignored).available;
}

}  // namespace weir

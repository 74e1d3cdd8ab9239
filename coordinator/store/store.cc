#include "coordinator/store/store.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>
#include <rocksdb/version.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "coordinator/store/folders.h"
#include "coordinator/store/log_repair.h"

namespace weir {
namespace {

rocksdb::DBOptions DatabaseOptions(rocksdb::Env& env) {
  rocksdb::DBOptions options;
  options.env = &env;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  // The default opens after damage in mid-log, and silently drops what follows it.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  // No table gets ahead of another, so a log that is cut anywhere leaves them all at one commit.
  options.atomic_flush = true;
  options.allow_concurrent_memtable_write = false;
  options.db_host_id.clear();  // Or every table file would name the host.
  options.max_total_wal_size = kMaxStoreLogBytes;
  options.max_open_files = kMaxStoreFiles;
  options.max_log_file_size = 4 * kMiB;
  options.keep_log_file_num = 3;
  options.stats_dump_period_sec = 0;
  return options;
}

rocksdb::ColumnFamilyOptions TableOptions(size_t buffer_bytes) {
  rocksdb::BlockBasedTableOptions blocks;
  blocks.block_cache = rocksdb::NewLRUCache(kBlockCacheBytes);
  blocks.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));  // Every new key is a miss.
  rocksdb::ColumnFamilyOptions options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  // A commit's rows are sorted and close together, so each insert starts from the last.
  options.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewCappedPrefixTransform(0));
  options.write_buffer_size = buffer_bytes;
  options.max_write_buffer_number = 3;
  // Much of the first level is soon deleted, and not worth compressing.
  options.compression_per_level = {rocksdb::kNoCompression, rocksdb::kLZ4Compression};
  options.level_compaction_dynamic_level_bytes = true;
  return options;
}

absl::Status OpenError(const std::string& folder, const absl::Status& status) {
  if (status.ok()) return status;
  if (absl::IsAborted(status)) {
    return Error(Code::kFailedPrecondition,
                 "the data folder {} is in use by another coordinator; stop that one, or choose "
                 "another folder with --data",
                 folder);
  }
  return Error(status.code(), "cannot open the data folder {}: {}{}", folder, MessageOf(status),
               absl::IsDataLoss(status)
                   ? "; to go back to a backup, run `weir restore FILE --data DIR` on a new folder"
                   : "");
}

absl::Status TakeRestoredMark(Store& store, rocksdb::Env& env, const std::string& path) {
  const rocksdb::Status found = env.FileExists(RestoredMark(path));
  if (found.IsNotFound()) return absl::OkStatus();
  WEIR_RETURN_IF_ERROR(FromRocks(found));
  core::Changes changes;
  changes[static_cast<size_t>(core::Table::kMeta)][core::kRestoredRow] =
      store.Get(core::Table::kMeta, core::kRestoredRow).value_or("");
  store.Commit(changes);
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
  std::error_code ignored;
  const bool existed = std::filesystem::exists(path, ignored);
  WEIR_RETURN_IF_ERROR(At("cannot create the data folder " + folder, CreateFolders(env, path)));
  // It holds payloads in the clear.
  if (!existed) std::filesystem::permissions(path, std::filesystem::perms::owner_all, ignored);
  WEIR_RETURN_IF_ERROR(OpenError(folder, TrimLog(env, folder)));

  // RocksDB opens all of its families or none, and a newer format must open far enough to be
  // refused.
  const rocksdb::DBOptions db_options = DatabaseOptions(env);
  std::vector<std::string> names(core::kTableNames.begin(), core::kTableNames.end());
  std::vector<std::string> existing;
  rocksdb::DB::ListColumnFamilies(db_options, path, &existing).PermitUncheckedError();
  for (const std::string& name : existing) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  const rocksdb::ColumnFamilyOptions table_options = TableOptions(options.table_buffer_bytes);
  std::vector<rocksdb::ColumnFamilyDescriptor> families;
  families.reserve(names.size());
  for (const std::string& name : names) families.emplace_back(name, table_options);

  std::unique_ptr<Store> store(new Store());
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rocksdb::DB> db;
#else
  rocksdb::DB* db = nullptr;
#endif
  const rocksdb::Status status =
      rocksdb::DB::Open(db_options, path, families, &store->families_.handles, &db);
  WEIR_RETURN_IF_ERROR(OpenError(folder, FromRocks(status)));
  store->db_ = std::unique_ptr<rocksdb::DB>(std::move(db));  // NOLINT(performance-move-const-arg)
  store->families_.db = store->db_.get();
  WEIR_RETURN_IF_ERROR(OpenError(folder, TakeRestoredMark(*store, env, path)));
  WEIR_RETURN_IF_ERROR(OpenError(folder, Migrate(*store, folder, options.migrations)));
  return store;
}

Store::~Store() {
  if (!db_) return;
  // Spares the next start replaying the log. That is all that a failure would cost.
  db_->Flush({}, families_.handles).PermitUncheckedError();
  for (rocksdb::ColumnFamilyHandle* table : families_.handles)
    OrExit(db_->DestroyColumnFamilyHandle(table));
}

std::optional<std::string> Store::Get(core::Table table, std::string_view row) {
  return families_.Get(table, row);
}

void Store::Scan(core::Table table, const core::Range& range, core::Visitor visit) {
  families_.Scan(table, range, visit);
}

void Store::Commit(const core::Changes& changes) {
  size_t bytes = 0;
  for (const core::Rows& rows : changes) {
    for (const auto& [row, value] : rows) bytes += 16 + row.size() + (value ? value->size() : 0);
  }
  rocksdb::WriteBatch batch(bytes);
  for (size_t table = 0; table < changes.size(); ++table) {
    rocksdb::ColumnFamilyHandle* family = families_.handles[table];
    for (const auto& [row, value] : changes[table]) {
      OrExit(value ? batch.Put(family, row, *value) : batch.Delete(family, row));
    }
  }
  if (batch.Count() == 0) return;
  rocksdb::WriteOptions options;
  options.sync = true;
  OrExit(db_->Write(options, &batch));
}

absl::Status Store::Checkpoint(const std::string& folder) {
  rocksdb::Env& env = *db_->GetEnv();
  const std::string path = StorePath(folder);
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) return SystemError("cannot remove " + path, error.value());
  WEIR_RETURN_IF_ERROR(CreateFolders(env, folder));
  rocksdb::Checkpoint* made = nullptr;
  WEIR_RETURN_IF_ERROR(FromRocks(rocksdb::Checkpoint::Create(db_.get(), &made)));
  const std::unique_ptr<rocksdb::Checkpoint> checkpoint(made);
  WEIR_RETURN_IF_ERROR(FromRocks(checkpoint->CreateCheckpoint(path)));
  std::filesystem::permissions(path, std::filesystem::perms::owner_all, error);
  WEIR_RETURN_IF_ERROR(MarkRestored(env, path));
  return SyncFolder(env, folder);
}

uint64_t Store::SizeOnDisk() const {
  std::vector<rocksdb::Env::FileAttributes> files;
  db_->GetEnv()->GetChildrenFileAttributes(db_->GetName(), &files).PermitUncheckedError();
  uint64_t bytes = 0;
  for (const rocksdb::Env::FileAttributes& file : files) bytes += file.size_bytes;
  return bytes;
}

}  // namespace weir

#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/limits.h"
#include "coordinator/core/tables/disk.h"

namespace rocksdb {
class Env;
}

namespace weir {

class Database;
class ConfirmedFile;

// The core's tables in RocksDB. One thread uses it, except where noted. A read or write that fails
// ends the process.
class Store : public core::Disk {
 public:
  // Only tests change these.
  struct Options {
    rocksdb::Env* env = nullptr;  // Null for the real file system.
    size_t table_buffer_bytes = 16 * kMiB;
  };

  // Creates the store if its folder is missing or empty. Only one
  // process can have it open. A commit that a crash cut short is dropped. A store that has lost a
  // confirmed one is refused with kDataLoss, and left as it is.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& folder);
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& folder,
                                                     const Options& options);
  ~Store() override;

  std::optional<std::string> Get(core::Table table, std::string_view row) override;
  void Scan(core::Table table, const core::Range& range, core::Visitor visit) override;
  std::chrono::microseconds TakeWaited() override;

  // All or nothing, and synced when it returns. Another thread may read meanwhile. A replica gives
  // its `position` in the journal.
  //
  // A commit that raises the format first leaves a Checkpoint, in the folder format-N beside the
  // store. That is the way back to the release before.
  void Commit(const core::Changes& changes, const std::string& position = "");

  // Moves the log's commits into table files, which a Checkpoint and the next start would
  // otherwise have to do. That is all that a failure costs.
  void Flush();

  // Makes `folder` a data folder with a copy of this store, in place of any that it has. The copy
  // shares files with this store where it can, and opens as a restored one.
  absl::Status Checkpoint(const std::string& folder);

  // Rewrites the store's files without what has been deleted, unless that has been done since
  // core::kPurgesRow last rose. Returns a phrase for each place that may still have some of it.
  // Any thread may call it, and commits go on meanwhile. A Purger finishes what it can't.
  std::vector<std::string> Purge(const std::stop_token& stop = {});

  // Any thread may call these.
  const std::string& folder() const { return folder_; }
  uint64_t SizeOnDisk() const;
  uint64_t FreeBytes() const;
  // The memory that its write buffers and its cache take.
  uint64_t BufferBytes() const;

 private:
  friend class Backup;
  friend class Purger;
  friend class Reclaimer;

  explicit Store(std::string folder);
  void KeepOldFormat(const std::string& next_format);
  bool IsPurgeOwed();
  absl::Status PurgeFiles(const std::stop_token& stop);
  Database& database() const { return *database_; }

  const std::string folder_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<ConfirmedFile> confirmed_;
  std::mutex purging_;
  // For each table, the rows deleted since the Reclaimer last compacted it.
  std::array<std::atomic<uint64_t>, core::kTables> deleted_{};
};

}  // namespace weir

#pragma once

#include <functional>
#include <vector>

#include "coordinator/core/tables/disk.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
class Snapshot;
class Status;
}  // namespace rocksdb

namespace weir {

// For reads and writes whose failure ends the process: memory would no longer match the disk, and
// the next start recovers everything that was confirmed.
void OrExit(const rocksdb::Status& status);

// Reads RocksDB's column families, one for each table, as they are stored.
struct Families final : core::Disk {
  std::optional<std::string> Get(core::Table table, std::string_view row) override;
  void Scan(core::Table table, const core::Range& range, core::Visitor visit) override;

  rocksdb::ColumnFamilyHandle* Of(core::Table table) const {
    return handles[static_cast<size_t>(table)];
  }

  rocksdb::DB* db = nullptr;
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  const rocksdb::Snapshot* snapshot = nullptr;  // Null for the latest.
  // Given the status of each read. If it returns after a failure, what was read is incomplete.
  std::function<void(const rocksdb::Status&)> check = OrExit;
};

}  // namespace weir

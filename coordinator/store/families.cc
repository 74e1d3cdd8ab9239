#include "coordinator/store/families.h"

#include <rocksdb/db.h>

#include <cstdlib>
#include <memory>

#include "common/log.h"

namespace weir {

void OrExit(const rocksdb::Status& status) {
  if (status.ok()) return;
  Log(Level::kError,
      status.IsCorruption()
          ? "the store is damaged; restore a backup, or run `weir restore --salvage --data DIR`"
          : "the store failed; stopping, with everything that was confirmed on disk",
      {{"error", status.ToString()}});
  std::_Exit(EXIT_FAILURE);
}

std::optional<std::string> Families::Get(core::Table table, std::string_view row) {
  rocksdb::ReadOptions options;
  options.snapshot = snapshot;
  std::string value;
  const rocksdb::Status status = db->Get(options, Of(table), row, &value);
  if (status.IsNotFound()) return std::nullopt;
  check(status);
  return value;
}

void Families::Scan(core::Table table, const core::Range& range, core::Visitor visit) {
  const rocksdb::Slice begin = range.begin;
  const rocksdb::Slice end = range.end;
  rocksdb::ReadOptions options;
  options.snapshot = snapshot;
  options.iterate_lower_bound = &begin;
  options.iterate_upper_bound = end.empty() ? nullptr : &end;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> rows(db->NewIterator(options, Of(table)));
  range.backwards ? rows->SeekToLast() : rows->SeekToFirst();
  while (rows->Valid() && visit(rows->key().ToStringView(), rows->value().ToStringView())) {
    range.backwards ? rows->Prev() : rows->Next();
  }
  check(rows->status());
}

}  // namespace weir

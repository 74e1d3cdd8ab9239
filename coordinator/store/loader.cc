#include "coordinator/store/loader.h"

#include <utility>

#include "common/limits.h"

namespace weir {
namespace {

constexpr size_t kCommitBytes = 4 * kMiB;
constexpr size_t kRowBytes = 100;  // About what a commit spends on each, beside its contents.

}  // namespace

Loader::Loader(Store& store, bool replica) : store_(store), replica_(replica) {
  if (!replica) Change(core::Table::kMeta, core::kRestoredRow, "");
}

void Loader::Change(core::Table table, std::string row, std::optional<std::string> value) {
  if (!replica_ && table == core::Table::kMeta &&
      (row == core::kPositionRow || row == core::kConfigRow))
    return;
  // What was itself restored not long before has a wait of its own, which must be kept.
  if (table == core::Table::kMeta && row == core::kRestoredRow && !value) value = "";
  bytes_ += kRowBytes + row.size() + (value ? value->size() : 0);
  changes_[static_cast<size_t>(table)].insert_or_assign(std::move(row), std::move(value));
  if (bytes_ >= kCommitBytes) Commit();
}

void Loader::Commit() {
  store_.Commit(std::exchange(changes_, {}));
  bytes_ = 0;
}

}  // namespace weir

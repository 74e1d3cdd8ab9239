#include "coordinator/core/tables/overlay.h"

#include <algorithm>

#include "common/limits.h"
#include "coordinator/core/tables/records.h"

namespace weir::core {
namespace {

std::string OuterRow(Table inner, std::string_view row) {
  return std::string(kInnerPrefixes[static_cast<size_t>(inner) - kTableNames.size()]).append(row);
}

}  // namespace

std::optional<std::string> Overlay::Get(Table table, std::string_view row) {
  if (IsInner(table)) return Get(Table::kMeta, OuterRow(table, row));
  if (table == Table::kKeys) {
    const auto recent = recent_keys_.find(absl::string_view(row.data(), row.size()));
    if (recent != recent_keys_.end()) return recent->second;
  }
  std::optional<std::string> value = disk_.Get(table, row);
  if (table == Table::kKeys && value) Remember(row, value);
  return value;
}

void Overlay::Remember(std::string_view row, const std::optional<std::string>& value) {
  constexpr size_t kEntryBytes = 150;  // About what the map and the allocator add.
  if (const auto old = recent_keys_.extract(absl::string_view(row.data(), row.size()))) {
    recent_bytes_ -= kEntryBytes + row.size() + old.mapped().size();
  }
  if (!value) return;
  if (recent_bytes_ > kKeyCacheBytes) {
    recent_keys_.clear();
    recent_bytes_ = 0;
  }
  recent_bytes_ += kEntryBytes + row.size() + value->size();
  recent_keys_.emplace(row, *value);
}

void Overlay::Scan(Table table, const Range& range, Visitor visit) {
  if (IsInner(table)) {
    const std::string prefix = OuterRow(table, "");
    const Range outer{prefix + range.begin,
                      range.end.empty() ? PastPrefix(prefix) : prefix + range.end, range.backwards};
    return Scan(Table::kMeta, outer, [&](std::string_view row, std::string_view value) {
      return visit(row.substr(prefix.size()), value);
    });
  }
  disk_.Scan(table, range, visit);
}

void Overlay::Change(Table table, std::string row, std::optional<std::string> value) {
  if (IsInner(table)) return Change(Table::kMeta, OuterRow(table, row), std::move(value));
  if (table == Table::kKeys) Remember(row, value);
  changes_[static_cast<size_t>(table)].insert_or_assign(std::move(row), std::move(value));
}

bool Overlay::HasChanges() const { return !std::ranges::all_of(changes_, &Rows::empty); }

}  // namespace weir::core

#include "coordinator/core/draft.h"

#include <algorithm>
#include <vector>

namespace weir::core {

std::optional<std::string> Draft::Get(Table table, std::string_view row) {
  const Rows& rows = RowsOf(table);
  const auto changed = rows.find(row);
  return changed == rows.end() ? disk_.Get(table, row) : changed->second;
}

void Draft::Scan(Table table, const Range& range, Visitor visit) {
  const Rows& rows = RowsOf(table);
  std::vector<std::pair<std::string, std::optional<std::string>>> changed(
      rows.lower_bound(range.begin), range.end.empty() ? rows.end() : rows.lower_bound(range.end));
  if (range.backwards) std::ranges::reverse(changed);

  auto next = changed.begin();
  bool going = true;
  const auto visit_changed = [&] {
    if (next->second) going = visit(next->first, *next->second);
    ++next;
  };
  disk_.Scan(table, range, [&](std::string_view row, std::string_view value) {
    while (going && next != changed.end()) {
      const bool replaces = next->first == row;
      if (!replaces && (next->first < row) == range.backwards) break;
      visit_changed();
      if (replaces) return going;
    }
    going = going && visit(row, value);
    return going;
  });
  while (going && next != changed.end()) visit_changed();
}

void Draft::Change(Table table, std::string row, std::optional<std::string> value) {
  RowsOf(table).insert_or_assign(std::move(row), std::move(value));
}

bool Draft::HasChanges() const { return !std::ranges::all_of(changes_, &Rows::empty); }

}  // namespace weir::core

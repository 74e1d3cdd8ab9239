#include "coordinator/core/tables/layer.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace weir::core {

std::optional<std::string> Layer::Get(Table table, std::string_view row) {
  const Rows& rows = changes_[static_cast<size_t>(table)];
  const auto changed = rows.find(row);
  return changed != rows.end() ? changed->second : disk_.Get(table, row);
}

void Layer::Scan(Table table, const Range& range, Visitor visit) {
  const Rows& rows = changes_[static_cast<size_t>(table)];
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

}  // namespace weir::core

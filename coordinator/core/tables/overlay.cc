#include "coordinator/core/tables/overlay.h"

#include <algorithm>

#include "common/limits.h"

namespace weir::core {

std::optional<std::string> Overlay::Get(Table table, std::string_view row) {
  if (table == Table::kKeys) {
    const auto recent = recent_keys_.find(absl::string_view(row.data(), row.size()));
    if (recent != recent_keys_.end()) return recent->second;
  }
  std::optional<std::string> value = disk_.Get(table, row);
  budget_.Row(value ? value->size() : 0);
  budget_.Wait(layer_.TakeWaited());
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
  budget_.Row(0);
  disk_.Scan(table, range, [&](std::string_view row, std::string_view value) {
    // The next row of a scan costs far less than one that is looked up.
    budget_.Visit(kVisitsForRow / 4);
    budget_.Copy(row.size() + value.size());
    return visit(row, value);
  });
}

void Overlay::Change(Table table, std::string row, std::optional<std::string> value) {
  budget_.Row(row.size() + (value ? value->size() : 0));
  if (table == Table::kKeys) Remember(row, value);
  disk_.Change(table, std::move(row), std::move(value));
}

void Overlay::MoveSome() {
  disk_.Move([&](std::string_view /*row*/, std::string_view value) {
    if (!budget_.Step()) return false;
    for (const size_t bytes : {value.size(), value.size(), size_t{0}}) budget_.Row(bytes);
    return true;
  });
}

bool Overlay::HasChanges() const { return !std::ranges::all_of(changes_, &Rows::empty); }

}  // namespace weir::core

#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/btree_map.h"
#include "coordinator/core/tables/records.h"

namespace weir::testing {

// Holds exactly what was committed, as a real disk does after a power cut.
class MemoryDisk final : public core::Disk {
 public:
  std::optional<std::string> Get(core::Table table, std::string_view row) override {
    const auto found = Of(table).find(row);
    if (found == Of(table).end()) return std::nullopt;
    return found->second;
  }

  void Scan(core::Table table, const core::Range& range, core::Visitor visit) override {
    const Rows& rows = Of(table);
    auto begin = rows.lower_bound(range.begin);
    auto end = range.end.empty() ? rows.end() : rows.lower_bound(range.end);
    while (begin != end) {
      const auto& [row, value] = range.backwards ? *--end : *begin++;
      if (!visit(row, value)) return;
    }
  }

  void Commit(core::Changes changes) {
    for (size_t table = 0; table < changes.size(); ++table) {
      for (auto& [row, value] : changes[table]) {
        if (value) {
          tables_[table].insert_or_assign(row, *std::move(value));
        } else {
          tables_[table].erase(row);
        }
      }
    }
  }

  // The tables that have rows, other than the one for metadata: "specs=2 finished=2".
  std::string Census() const {
    MemoryDisk copy = *this;
    core::Records records(copy);
    std::string census;
    for (size_t table = 1; table < core::kTables; ++table) {
      size_t rows = 0;
      records.Scan(static_cast<core::Table>(table), {}, [&](auto, auto) { return ++rows > 0; });
      const bool inner = core::IsInner(static_cast<core::Table>(table));
      if (inner ? rows == 0 : tables_[table].empty()) continue;
      census.append(census.empty() ? "" : " ");
      census.append(inner ? core::kInnerPrefixes[table - tables_.size()]
                          : core::kTableNames[table]);
      census.append("=").append(std::to_string(rows));
    }
    return census.empty() ? "empty" : census;
  }

 private:
  using Rows = absl::btree_map<std::string, std::string, std::less<>>;

  const Rows& Of(core::Table table) const { return tables_[static_cast<size_t>(table)]; }

  std::array<Rows, core::kTableNames.size()> tables_;
};

}  // namespace weir::testing

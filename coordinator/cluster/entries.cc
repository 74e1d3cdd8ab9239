#include "coordinator/cluster/entries.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/sha256.h"
#include "coordinator/core/tables/records.h"

namespace weir::cluster {

std::string Serialized(const core::Changes& changes) {
  store::Commit commit;
  for (size_t table = 0; table < changes.size(); ++table) {
    for (const auto& [name, value] : changes[table]) {
      store::Commit::Row& row = *commit.add_rows();
      row.set_table(table);
      row.set_row(name);
      if (value) row.set_value(*value);
    }
  }
  return commit.SerializeAsString();
}

bool MergeSerialized(const std::string& commit, core::Changes& changes) {
  store::Commit parsed;
  if (!parsed.ParseFromString(commit)) return false;
  if (std::ranges::any_of(parsed.rows(),
                          [&](const auto& row) { return row.table() >= changes.size(); }))
    return false;
  for (store::Commit::Row& row : *parsed.mutable_rows()) {
    std::optional<std::string>& value = changes[row.table()][row.row()];
    value = row.has_value() ? std::optional(std::move(*row.mutable_value())) : std::nullopt;
  }
  return true;
}

std::string ChecksumOf(const Position& before, const Position& position, std::string_view part) {
  const std::string fields =
      fmt::format("{} {} {} {} {} {} {} {} {}", position.cluster(), position.term(),
                  position.index(), position.writer(), position.leader(), position.time(),
                  position.offset(), position.format(), position.unfinished());
  return Sha256().Add(before.checksum()).Add(fields).Add(part).Digest().substr(0, 8);
}

core::Rows& MetaRows(core::Changes& changes) {
  return changes[static_cast<size_t>(core::Table::kMeta)];
}

std::optional<Position> PositionOf(core::Disk& disk) {
  const std::optional<std::string> row = disk.Get(core::Table::kMeta, core::kPositionRow);
  return row ? std::optional(core::Parse<Position>(*row)) : std::nullopt;
}

}  // namespace weir::cluster

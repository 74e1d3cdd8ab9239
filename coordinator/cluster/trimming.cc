#include "coordinator/cluster/trimming.h"

#include <algorithm>

namespace weir::cluster {

Position TrimPoint(const std::vector<store::Presence>& members, const Position& trimmed,
                   const Position& head, uint64_t most_bytes) {
  std::vector<Position> copies;
  for (const store::Presence& member : members) {
    if (!member.seeding()) copies.push_back(member.stored());
  }
  if (copies.empty()) return trimmed;
  std::ranges::sort(copies, std::greater(), &Position::index);
  Position point = copies[std::min<size_t>(copies.size(), 2) - 1];
  for (const store::Presence& member : members) {
    const Position& needs = member.stored();
    const bool must_seed = !member.seeding() && needs.index() < trimmed.index();
    const bool abandoned = must_seed || head.offset() > needs.offset() + most_bytes;
    if (!abandoned && needs.index() < point.index()) point = needs;
  }
  return point.index() > trimmed.index() ? point : trimmed;
}

}  // namespace weir::cluster

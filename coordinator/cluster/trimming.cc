#include "coordinator/cluster/trimming.h"

#include <algorithm>

namespace weir::cluster {

Position TrimPoint(const std::vector<store::Presence>& members, const Position& trimmed,
                   const Position& head, uint64_t most_bytes) {
  std::vector<Position> copies;
  for (const store::Presence& member : members) {
    if (!member.seeding()) copies.push_back(member.stored());
  }
  const size_t wanted = std::min<size_t>(members.size(), 2);
  if (wanted == 0 || copies.size() < wanted) return trimmed;
  std::ranges::sort(copies, std::greater(), &Position::index);
  Position point = copies[wanted - 1];
  for (const store::Presence& member : members) {
    // A seed may be of any position that the leader has stored, so it needs all that there is.
    const bool from_start = member.seeding() && member.stored().index() >= trimmed.index();
    const Position& needs = from_start ? trimmed : member.stored();
    const bool must_seed = !member.seeding() && needs.index() < trimmed.index();
    const bool abandoned = must_seed || head.offset() > needs.offset() + most_bytes;
    if (!abandoned && needs.index() < point.index()) point = needs;
  }
  return point.index() > trimmed.index() ? point : trimmed;
}

}  // namespace weir::cluster

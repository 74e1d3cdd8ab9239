#pragma once

#include <vector>

#include "coordinator/cluster/entries.h"

namespace weir::cluster {

// The last entry that may go. It keeps what any member still needs, unless that is over
// `most_bytes`. It never drops what fewer than two have stored, once there has been a second.
Position TrimPoint(const std::vector<store::Presence>& members, const Position& trimmed,
                   const Position& head, uint64_t most_bytes);

}  // namespace weir::cluster

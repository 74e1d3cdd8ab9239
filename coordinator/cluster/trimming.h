#pragma once

#include <vector>

#include "coordinator/cluster/entries.h"

namespace weir::cluster {

// The last entry that may go. It keeps what any member still needs, unless that is over
// `most_bytes`. While two members have a store, it never drops what fewer than two have stored.
Position TrimPoint(const std::vector<store::Presence>& members, const Position& trimmed,
                   const Position& head, uint64_t most_bytes);

}  // namespace weir::cluster

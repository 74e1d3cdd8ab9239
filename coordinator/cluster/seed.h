#pragma once

#include <atomic>
#include <string>

#include "absl/status/status.h"
#include "coordinator/cluster/journal.h"
#include "coordinator/cluster/membership.h"
#include "weir/endpoint.h"

namespace weir::cluster {

// Gives a folder, whose store is closed, a copy of the leader's, and then the commits that were
// made meanwhile. Any store that it has stays until the copy is whole. Call `members.StartSeeding`
// first.
absl::Status Seed(const std::string& folder, const Endpoint& leader, Journal& journal,
                  Membership& members, const std::atomic<bool>& stop);

}  // namespace weir::cluster

// A store that is to be replaced by a copy of the leader's may have commits that etcd has lost.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "coordinator/cluster/etcd_journal.h"
#include "coordinator/store/store.h"

namespace weir::cluster {

// Leaves a snapshot in `folder`, unless the journal is known to have come from this store's state.
absl::Status KeepIfDiverged(Store& store, const std::string& folder, EtcdJournal& journal);

// What to tell an operator of each such snapshot.
std::vector<std::string> DivergedStoresIn(const std::string& folder);

}  // namespace weir::cluster

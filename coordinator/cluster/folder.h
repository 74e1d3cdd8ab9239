// How a data folder comes into a cluster, and goes out of one.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "coordinator/cluster/etcd_journal.h"

namespace weir::cluster {

// Makes a new cluster of a stopped coordinator's folder, which may be empty, and returns its id. A
// folder that was another cluster's may lack the last commits of that, and so opens as a restored
// one. Without `recover`, such a folder is ALREADY_EXISTS, as is an etcd that has a cluster.
absl::StatusOr<std::string> Init(const std::string& folder, EtcdJournal& journal, bool recover);

// Of a stopped replica's folder.
absl::StatusOr<Position> PositionOf(const std::string& folder);
absl::Status Forget(const std::string& address, EtcdJournal& journal);

// Makes a stopped replica's folder a lone coordinator's. With a journal, it first takes what that
// has, and ends the cluster. Returns whether it is sure to have every commit; otherwise it opens as
// a restored one.
absl::StatusOr<bool> Leave(const std::string& folder, EtcdJournal* journal);

}  // namespace weir::cluster

#pragma once

#include "absl/status/status.h"
#include "weir/v1/admin.pb.h"

namespace weir {

// Null unless the coordinator is a leader that is waiting for etcd.
inline const v1::Cluster::Problem* EtcdProblemOf(const v1::GetCoordinatorResponse& coordinator) {
  for (const v1::Cluster::Problem& problem : coordinator.cluster().problems()) {
    if (problem.kind() == v1::Cluster::Problem::ETCD) return &problem;
  }
  return nullptr;
}

// Why a call that needs a commit would get no answer.
inline absl::Status CheckNotStalled(const v1::GetCoordinatorResponse& coordinator) {
  if (const auto* problem = EtcdProblemOf(coordinator))
    return absl::UnavailableError(problem->message());
  if (!coordinator.store().stalled()) return absl::OkStatus();
  return absl::UnavailableError("the coordinator's disk is not answering");
}

}  // namespace weir

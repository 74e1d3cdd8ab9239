// A worker hands a job back with claims or resources that its task computes, and that the job
// lacked.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

inline bool AsksForMore(const v1::Ack& ack) {
  return !ack.claims().empty() || !ack.resources().empty();
}

// For a running job. It changes nothing if the job can't have them.
absl::Status AddClaims(Context& c, const Worker& worker, Job& job, const v1::Ack& ack);

}  // namespace weir::core

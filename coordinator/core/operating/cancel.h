// Somebody ends a job by its id, or a grant by its token; or nobody wants a job any more.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

absl::StatusOr<v1::CancelResponse> CancelJobs(Context& c, const Caller& caller,
                                              const v1::CancelRequest& request);
absl::StatusOr<v1::ReleaseResponse> ReleaseGrant(Context& c, const Caller& caller,
                                                 const v1::ReleaseRequest& request);
// It is for the caller to audit.
// Returns false if the job has finished, unless it held up a sequence.
bool CancelByHand(Context& c, const Caller& caller, uint64_t id);

// Cancels the jobs in `c.maybe_unwanted` that nothing waits for.
void CancelUnwanted(Context& c);

}  // namespace weir::core

// Somebody ends a job by its id, or a grant by its token; or nobody wants a job any more.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::StatusOr<v1::CancelResponse> Execute(Context& c, const Caller& caller,
                                           const v1::CancelRequest& request);
absl::StatusOr<v1::ReleaseResponse> Execute(Context& c, const Caller& caller,
                                            const v1::ReleaseRequest& request);
// It is for the caller to audit.
void CancelByHand(Context& c, const Caller& caller, Job& job);

// These do nothing but to an unfinished job that is on demand. The first makes it last whoever
// waits for it. The second is for when something has stopped waiting for it.
void Pin(Context& c, uint64_t id);
void Doubt(Context& c, uint64_t id);
// Cancels a bounded number of the doubted jobs that nothing waits for.
void CancelUnwanted(Context& c);

}  // namespace weir::core

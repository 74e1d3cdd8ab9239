// Jobs come in: by a submission, or by a retry by hand.
#pragma once

#include "coordinator/core/lifecycle/context.h"
#include "coordinator/core/lifecycle/dedup.h"

namespace weir::core {

void Execute(Context& c, CallId from, const Caller& caller, Submit& request);
absl::StatusOr<v1::RetryResponse> Execute(Context& c, const Caller& caller,
                                          const v1::RetryRequest& request);

// Queues a failed or cancelled job again, and fills in `answer` unless that is refused.
absl::Status RetryJob(Context& c, uint64_t id, v1::Answer& answer, Sender sender = {});

}  // namespace weir::core

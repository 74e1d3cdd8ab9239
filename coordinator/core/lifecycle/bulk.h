// Somebody cancels or retries every job that a filter selects, a bounded page at a time.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::StatusOr<v1::CancelResponse> CancelMany(Context& c, const Caller& caller,
                                              const v1::CancelRequest& request);
absl::StatusOr<v1::RetryResponse> RetryMany(Context& c, const Caller& caller,
                                            const v1::RetryRequest& request);

}  // namespace weir::core

// Somebody ends a job by its id, or a grant by its token.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::StatusOr<v1::CancelResponse> Execute(Context& c, const v1::CancelRequest& request);
absl::StatusOr<v1::ReleaseResponse> Execute(Context& c, const v1::ReleaseRequest& request);

}  // namespace weir::core

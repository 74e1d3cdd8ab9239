// An app declares its pools, types and schedules.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::StatusOr<v1::DeclareResponse> Execute(Context& c, const Caller& caller,
                                            const Declare& request);

}  // namespace weir::core

// A look into one pool, and the last hour.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::StatusOr<v1::GetPoolResponse> Read(const Context& c, const v1::Confinement& key,
                                         const v1::GetPoolRequest& request);
absl::StatusOr<v1::GetHistoryResponse> Read(const Context& c, const v1::Confinement& key,
                                            const v1::GetHistoryRequest& request);

}  // namespace weir::core

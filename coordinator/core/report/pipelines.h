// Reading a job's outcomes and its log, and the schedules.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::StatusOr<v1::ListOutcomesResponse> Read(const Context& c, const v1::Confinement& key,
                                              const v1::ListOutcomesRequest& request);
absl::StatusOr<v1::GetLogResponse> Read(const Context& c, const v1::Confinement& key,
                                        const v1::GetLogRequest& request);
v1::ListSchedulesResponse Read(const Context& c, const v1::Confinement& key,
                               const v1::ListSchedulesRequest& request);

}  // namespace weir::core

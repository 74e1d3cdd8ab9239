// Reading jobs and keys. The work for one page is bounded.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::StatusOr<v1::GetResponse> Read(const Context& c, const v1::GetRequest& request);
absl::StatusOr<v1::ListResponse> Read(const Context& c, const v1::ListRequest& request);
absl::StatusOr<v1::ListKeysResponse> Read(const Context& c, const v1::ListKeysRequest& request);

}  // namespace weir::core

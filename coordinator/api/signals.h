#pragma once

// The calls that send signals and make URLs. What needs no state is checked here, outside the
// commit loop.

#include "coordinator/api/methods.h"

namespace weir::api {

absl::StatusOr<Prepared> SendSignal(const Context& context);
absl::StatusOr<Prepared> GetOutputUrl(const Context& context);

}  // namespace weir::api

// Somebody has changed something, and that is stored in the same commit.
#pragma once

#include <string>

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

void Audit(Context& c, const Caller& caller, Deed deed);
void Execute(Context& c, CallId from, const Caller& caller, Deed& request);

// For something done to one job, which is not described if it has been swept.
Deed DeedOnJob(const Context& c, std::string action, uint64_t id);

// The commit loop ends its term once this is answered.
absl::StatusOr<v1::StepDownResponse> Execute(Context& c, const Caller& caller,
                                             const v1::StepDownRequest& request);

}  // namespace weir::core

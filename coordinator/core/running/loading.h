// A worker loads a job's resources within its grant, and the job's timeout starts afterwards.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "coordinator/core/state/context.h"

namespace weir::core {

absl::Status CheckLoaded(const v1::Loaded& loaded);
// The worker must be connected, and `loaded` must have passed CheckLoaded.
void TakeLoaded(Context& c, const Worker& worker, const v1::Loaded& loaded);

// Tells the worker's cache of a new grant for the job, and adds the resources to its terms.
void TakeResources(Context& c, const Worker& worker, const Job& job, GrantTerms& terms);
// Call it when the grant's work has ended, or is no longer counted.
void ReleaseResources(Context& c, const Grant& grant, bool succeeded);

// What to acknowledge for a grant whose load has taken too long.
v1::Ack HungLoad(const Context& c, const Grant& grant);
// Whether the Ack blames one of the grant's resources.
bool IsFailedLoad(const Grant& grant, const v1::Ack& ack);

}  // namespace weir::core

// Somebody deletes jobs. Each is cancelled at once, and removed when its work has ended.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

void DeleteJobs(Context& c, CallId from, const Caller& caller, const v1::DeleteRequest& request);

// For a caller that is no admin. Unlike a cancel, a delete can't be undone, so this refuses a
// filter that could take everybody's jobs.
absl::Status CheckNarrow(const v1::Confinement& key, const v1::DeleteRequest& request);

// Works through `c.deletions`.
void RemoveDeleted(Context& c);

}  // namespace weir::core

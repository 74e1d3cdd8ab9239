// The config changes, or an operator changes a limit or a pause.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// Makes `c.config` from the file.
void SetConfig(Context& c, ConfigPtr file);
// A job with `file` has come for this type, which may change `c.config`.
absl::Status TakeFiles(Context& c, const std::string& type);
// Puts `c.config` and the overrides into force.
void Configure(Context& c);

// A refused config is logged, and changes nothing.
void Execute(Context& c, CallId from, const Reload& request);
// Moves a bounded number of jobs out of the lanes that a reload has made outdated.
void MoveToNewLanes(Context& c);

absl::Status SetPool(Context& c, const Caller& caller, const v1::SetPoolRequest& request);
absl::Status ResetPool(Context& c, const Caller& caller, const v1::ResetPoolRequest& request);
absl::StatusOr<v1::SetPausedResponse> Execute(Context& c, const Caller& caller,
                                              const v1::SetPausedRequest& request);

}  // namespace weir::core

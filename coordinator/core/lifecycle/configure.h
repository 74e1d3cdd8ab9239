// The config changes, or an operator changes a limit or a pause.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// What `c.config` would be.
absl::StatusOr<ConfigPtr> ConfigInForce(const Context& c, const ConfigPtr& file,
                                        const v1::Config& declared);
// Takes up another file, or with `declared` other declarations. If it fails, nothing changes.
absl::Status ChangeConfig(Context& c, ConfigPtr file, const v1::Config* declared = nullptr);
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

// A worker or a holder comes, reports and goes.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

void Execute(Context& c, CallId from, const Caller& caller, const Connect& request);
void Execute(Context& c, CallId from, Acknowledge& request);
void Execute(Context& c, CallId from, const Reports& request);
// Also for a caller that has stopped waiting or watching.
void Execute(Context& c, CallId from, const Hangup& request);
v1::LeaveResponse Execute(Context& c, const Caller& caller, const v1::LeaveRequest& request);

// Ends a connected worker's stream. It keeps its grants until it comes back or its lease ends.
void Refuse(Context& c, Worker& worker, absl::Status why);
// Its work is known to have ended, so its grants are released with `ending`.
void RemoveWorker(Context& c, Worker& worker, Ending ending, const std::string& why);

}  // namespace weir::core

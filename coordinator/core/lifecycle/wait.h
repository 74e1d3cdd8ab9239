// A caller waits for a job, and is answered.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::Status CheckRoomForWaiter(const Context& c);

// Answers the call when the job, or whichever job takes its place, has finished. `answer` is that
// of a Call's submission, and null for a Wait.
void Await(Context& c, CallId call, const Caller& caller, uint64_t id, const v1::Answer* answer);

// The job has just finished.
void AnswerWaiters(Context& c, uint64_t id, uint64_t superseded_by);

void Execute(Context& c, CallId from, const Caller& caller, const v1::WaitRequest& request);

}  // namespace weir::core

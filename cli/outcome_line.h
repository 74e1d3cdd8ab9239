#pragma once

#include "absl/status/status.h"
#include "weir/v1/job.pb.h"
#include "worker/exec/spool.h"

namespace weir::cli {

// Prints a line of `weir job results`, in constant memory.
absl::Status PrintOutcome(const v1::Outcome& outcome, const Spool& result);
// The one line for a wait for a signal.
void PrintSignal(const v1::Outcomes& outcomes);

}  // namespace weir::cli

#pragma once

#include "absl/status/statusor.h"
#include "worker/exec/delivery.h"
#include "worker/exec/job_calls.h"
#include "worker/exec/spool.h"

namespace weir {

// The JSON that a service is posted for a job that has waited or saved a checkpoint.
// docs/service.schema.json describes it.
absl::StatusOr<Spool> ResumedRequest(const Delivery& delivery, JobCalls& calls);

}  // namespace weir

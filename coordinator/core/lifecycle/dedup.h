// One submission meets the jobs that came before it. Both functions fill in `answer` unless they
// fail.
#pragma once

#include <string>
#include <unordered_set>

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// Runs the checks in order: version, duplicate, cache, cooldown. `accepted` holds the cooldown keys
// that earlier jobs of the same request have passed.
absl::Status Deduplicate(Context& c, const Submission& submission, const Handle<Needs>& needs,
                         std::unordered_set<std::string>& accepted, v1::Answer& answer);

// Brings the finished job `id` back. Only the duplicate check applies.
absl::Status Requeue(Context& c, const Submission& submission, const Handle<Needs>& needs,
                     uint64_t id, v1::Answer& answer);

}  // namespace weir::core

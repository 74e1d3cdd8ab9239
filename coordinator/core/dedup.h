// What becomes of one submission. Both functions take over the caller's use of `lane`, and
// fill in `answer` unless they fail.
#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "coordinator/core/state.h"

namespace weir::core {

// Runs the checks in order: version, duplicate, cache, cooldown. `accepted` holds the cooldown keys
// that earlier jobs of the same request have passed.
absl::Status Deduplicate(State& s, Submission& submission, Lane& lane,
                         absl::flat_hash_set<std::string>& accepted, v1::Answer& answer);

// Brings the finished job `id` back from its table. Only the duplicate check applies.
absl::Status Requeue(State& s, Submission& submission, Lane& lane, uint64_t id, Table from,
                     v1::Answer& answer);

}  // namespace weir::core

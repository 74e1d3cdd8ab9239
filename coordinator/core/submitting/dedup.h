// One submission meets the jobs that came before it. `answer` is filled in unless it is refused.
// It is not given a cached result.
#pragma once

#include <span>
#include <string>
#include <unordered_set>

#include "coordinator/core/state/context.h"

namespace weir::core {

// Who a job comes from.
struct Sender {
  bool on_demand = false;  // It wants the job only while it waits for it.
  bool parent = false;     // It needs an outcome, so the job can't just be skipped.
  // One that applies beside the job's own: that of the worker which spawns it, or of who retries
  // it.
  const v1::Confinement* key = &v1::Confinement::default_instance();
  const Caller* caller = nullptr;    // Who gives its blob, unless its parent does.
  std::span<const uint64_t> within;  // The grants whose work submits it.
  bool calls = false;                // That work then waits for it.
};

// Runs the checks in order: version, duplicate, cache, cooldown. `accepted` holds the cooldown keys
// that earlier jobs of the same request have passed.
absl::Status Deduplicate(Context& c, const Submission& submission, const Handle<Needs>& needs,
                         Sender sender, std::unordered_set<std::string>& accepted,
                         v1::Answer& answer);
// Answers a child that has no version, if the cache can. Returns whether it did.
bool AnswerFromCache(Context& c, const Submission& submission, const Handle<Needs>& needs,
                     Sender sender, v1::Answer& answer);
// Brings the finished job `id` back. Only the duplicate check applies.
absl::Status Requeue(Context& c, const Submission& submission, const Handle<Needs>& needs,
                     Sender sender, uint64_t id, bool from_start, v1::Answer& answer);

// The key's newest unfinished job, or null.
Job* UnfinishedJobOf(const Context& c, const Digest& key);

}  // namespace weir::core

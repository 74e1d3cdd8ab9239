// A job as users see it, which both the stories' answers and the reports need.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// Both include the result and the errors.
enum class Detail : uint8_t { kResult, kPayload };

absl::StatusOr<v1::Job> Describe(const Context& c, uint64_t id, Detail detail);
// Empty unless it is a fetch.
std::string UrlOf(const v1::JobSpec& spec);
// These two need its payload. The second leaves what a list shows.
void AddSubject(v1::Job& job);
void Summarize(v1::Job& job);
// Unspecified if there is no such job.
v1::Job::State StateOf(const Context& c, uint64_t id);
// With what its running attempt has reported.
v1::JobLog LogOf(const Context& c, uint64_t id);

}  // namespace weir::core

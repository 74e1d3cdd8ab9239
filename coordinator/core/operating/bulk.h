// Somebody cancels or retries every job that a filter selects, a page at a time.
#pragma once

#include "coordinator/core/jobs/selection.h"
#include "coordinator/core/state/context.h"

namespace weir::core {

absl::StatusOr<v1::CancelResponse> CancelMany(Context& c, const Caller& caller,
                                              const v1::CancelRequest& request);
// Also for one job, by its id.
absl::StatusOr<v1::RetryResponse> RetryJobs(Context& c, const Caller& caller,
                                            const v1::RetryRequest& request);

// Acts on a page of the jobs that were there when `mark` began, and leaves it at the next. A job
// that waits for one of them is taken with it, or it would first run again without its children.
// `unfinished` is null for a job that has finished, or has meanwhile gone.
void ActOnPageWithParents(Context& c, const Selection& selection, Bookmark& mark,
                          absl::FunctionRef<void(uint64_t id, Job* unfinished)> act);
void AuditPage(Context& c, const Caller& caller, const char* action, const v1::Filter& filter,
               uint64_t jobs, bool carries_on);

}  // namespace weir::core

// What a confined API key may see. To it, a job that it may not see is like one that has been
// swept.
#pragma once

#include "coordinator/core/jobs/describe.h"
#include "coordinator/core/state/confinement.h"

namespace weir::core {

// For a confined key. It does not say whether the id has been used.
absl::Status NoSuchJob(uint64_t id);

inline bool Owns(const v1::Confinement& key, const Job& job) {
  return Allows(key, job.type().name(), job.needs().TenantName());
}
// These are true of anything, even a job that is not there, for a key that is not confined.
bool Owns(const Context& c, const v1::Confinement& key, uint64_t id);
// A batch of several tenants is only for a key that has them all.
bool Owns(const Context& c, const v1::Confinement& key, const Grant& grant);
// NOT_FOUND unless it does.
absl::Status CheckOwns(const Context& c, const v1::Confinement& key, uint64_t id);
// Whether the key may speak for the worker, as one that knows its instance otherwise may.
bool MayActFor(const Context& c, const v1::Confinement& key, const Worker& worker);

// Whether the job is there, and the key owns it or is its guest.
bool Sees(const Context& c, const v1::Confinement& key, uint64_t id);
// Describes such a job, as HideIfOthers leaves it.
absl::StatusOr<v1::Job> Show(const Context& c, const v1::Confinement& key, uint64_t id,
                             Detail detail);
// Leaves out the job that it is behind, unless the key owns that too.
void HideOthersTurn(const Context& c, const v1::Confinement& key, v1::Job& job);
// Of a job that the key does not own, leaves only how it has ended.
void HideIfOthers(const v1::Confinement& key, v1::Job& job);

// Refuses a large value to a caller that would take it for an empty one.
absl::Status CheckReadable(const Caller& caller, const v1::Job& job);
absl::Status CheckReadable(const Caller& caller, const v1::Outcome& outcome);

}  // namespace weir::core

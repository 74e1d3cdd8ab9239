// Tenants meet on one key, because their type lacks `dedup_by_tenant: true`.
#pragma once

#include <string_view>

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// For a key that is confined to tenants: the config must have said whether they share keys.
absl::Status CheckSharingIsSettled(const Type& type);

// Empty if the job has been swept.
std::optional<std::string> TenantOfJob(const Context& c, uint64_t id);

// A submission with these needs has been answered with another tenant's job, or has taken its
// place.
void WarnOfCrossing(Context& c, const Needs& needs, uint64_t id, v1::Answer& answer);

}  // namespace weir::core

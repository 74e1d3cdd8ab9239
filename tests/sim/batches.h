// The rules for batches that hold in every kind of run.
#pragma once

#include <string_view>
#include <vector>

#include "tests/sim/terms.h"

namespace weir::sim {

// The error and the log of a batch of several tenants.
inline constexpr std::string_view kOthersData = "another tenant's data";

// The grants of a batch's jobs, or else the grant itself.
std::vector<const v1::Grant*> JobsIn(const v1::Grant& grant);
bool IsMixed(const v1::Grant& grant);

// Requires that its jobs may go together. Returns what it takes: the largest weight, and the sum.
Claims CheckBatch(const Terms& terms, const v1::Hello& worker, const v1::Grant& batch);
// For any answer about one job.
void CheckKeepsOthersData(const Said& answer);

}  // namespace weir::sim

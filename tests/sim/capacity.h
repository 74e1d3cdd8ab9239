// The rules for resources that hold in every kind of run.
#pragma once

#include <cstdint>
#include <vector>

#include "common/resources.h"
#include "weir/v1/workers.pb.h"

namespace weir::sim {

// Whether a job fits beside the resources of a worker's other jobs. A loaded resource keeps the
// size that it came with, so if jobs disagree about that, the answer can be in doubt.
bool MayFit(uint32_t capacity, const Resources& job, const std::vector<Resources>& beside);
bool MustFit(uint32_t capacity, const Resources& job, const std::vector<Resources>& beside);

void CheckCapacity(const v1::Hello& worker, uint64_t token, const Resources& job,
                   const std::vector<Resources>& beside);
void CheckResourcesIn(const v1::Grant& grant, const Resources& wanted);

}  // namespace weir::sim

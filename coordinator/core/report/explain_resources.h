// Why a job waits for its resources. A confined key is told of none but the job's own.
#pragma once

#include <string>
#include <vector>

#include "coordinator/core/state/context.h"

namespace weir::core {

// These two are for a lane that has resources and workers.
// What is wrong, whether or not the job is ready: it fits no worker, or their loads fail.
void ExplainLoadFaults(const Context& c, const v1::Confinement& key, const Lane& lane,
                       std::vector<std::string>& reasons);
// For a ready job that no free worker has the resources of.
void ExplainSwap(const Context& c, const v1::Confinement& key, const Lane& lane, int32_t priority,
                 std::vector<std::string>& reasons);

// For a grant whose worker is loading.
std::string ExplainLoading(const Context& c, const Grant& grant);

}  // namespace weir::core

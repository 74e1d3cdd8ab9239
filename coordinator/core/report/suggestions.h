// Puts findings into words: what is wrong, and how long it will take.
#pragma once

#include <string>
#include <vector>

#include "coordinator/core/report/findings.h"

namespace weir::core {

// Says what to do about a finding. That takes knowing the commands, which reports don't.
using Remedy = absl::FunctionRef<std::string(const Finding&)>;

// The response must have its workers and its stuck grants already.
void Suggest(const Context& c, const std::vector<Backlog>& backlogs, const Fleets& fleets,
             Remedy remedy, v1::StatsResponse& response);

}  // namespace weir::core

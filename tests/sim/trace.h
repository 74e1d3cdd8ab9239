// Prints a round for someone who replays a seed. Calls and streams appear by number, as "#7".
#pragma once

#include "tests/sim/evidence.h"
#include "tests/sim/world.h"

namespace weir::sim {

void TraceCommand(const World& world, const Round& round, const core::Command& command);
void TraceWorkers(const World& world, const v1::StatsResponse& stats);
void TraceReader(const World& world, uint64_t job_id, const v1::ReadOutputResponse& response);
void TraceMessages(const World& world, const Round& round);

}  // namespace weir::sim

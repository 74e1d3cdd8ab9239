// An attempt ends. Whether its permits come back is a separate story, in release.h.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// Draws the consequences of a running grant's ending: for its pools, for its worker's standing, and
// for each of its jobs, which finishes or waits to run again. Takes the result out of `ack`, and
// corrects its ending. The caller must then stop or release the grant.
//
// An Ack has one outcome, which every job of the grant is given. A grant of several jobs needs an
// outcome for each, and a way to end one of them while the others run.
void EndAttempt(Context& c, const Grant& grant, v1::Ack& ack);

}  // namespace weir::core

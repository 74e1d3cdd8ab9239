// A grant gives back its slot, its permits and its keys, but only once its work has ended.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

// Ends a running grant's attempt now, and tells its worker to stop. It keeps all that it holds.
void Stop(Context& c, Grant& grant, Ending ending, const std::string& error);
void Stop(Context& c, Grant& grant, v1::Ack ack);
// The same for one running job. The rest of its batch goes on, and its own outcome is discarded.
void CutShort(Context& c, Job& job, Ending ending, const std::string& error);
// Fails a job that has not started in time, or has not finished by its deadline.
void Expire(Context& c, Job& job);
void SendStop(Context& c, const Worker& worker, uint64_t token, Ending reason);

// The worker has let go of the grant, or has lost it. `ack` ends the attempt if it is running.
// After the last of a worker's, the caller must UpdateOffer.
void Release(Context& c, Grant& grant, v1::Ack& ack);
void Release(Context& c, Grant& grant, Ending ending, const std::string& error);

// Takes back all but the slot of a grant that is not running, although its work may go on.
void ReleaseByForce(Context& c, Grant& grant);

void OnGrantTimer(Context& c, Grant& grant);

}  // namespace weir::core

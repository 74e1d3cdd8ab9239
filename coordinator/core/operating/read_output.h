// Gives readers the output that is stored, and then points them to the running grant's feed.
#pragma once

#include "coordinator/core/state/context.h"

namespace weir::core {

void AskForOutput(Context& c, CallId from, const Caller& caller, const ReadOutput& request);
void AnswerReaders(Context& c);
// Goes on with what has been dropped or deleted.
void DropOutput(Context& c);

}  // namespace weir::core

// A worker's word on how an attempt ended is checked.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// An Ack can't be refused, so one that breaks a rule, or that the disk has no room for, is changed
// into an ending that says so.
void CheckAck(Context& c, const Grant& grant, v1::Ack& ack);

// For what a worker wants stored. Returns whether there is room, and then counts it as taken.
bool TakeRoom(Context& c, uint64_t bytes);
// Whether the grant may have this part of its children, beside those that it has staged.
absl::Status CheckPart(const Grant& grant, const v1::Children& part);

}  // namespace weir::core

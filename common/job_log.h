#pragma once

#include "weir/v1/job.pb.h"

namespace weir {

// Adds `more`, whose offset is how many bytes were dropped between the two, and keeps the end.
void Append(v1::JobLog& log, const v1::JobLog& more);

}  // namespace weir

#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "weir/worker.h"
#include "worker/exec/delivery.h"
#include "worker/exec/guardian.h"

namespace weir {

// Runs the guardian's command for one attempt: the input is its stdin, its stdout is the
// result, and its stderr is the log. `environment` is as for Guardian::Spawn.
v1::Ack RunCommand(const Guardian& guardian, const Delivery& delivery,
                   std::vector<std::string> environment);

// What a command's wait status means, with `detail` added to any error.
v1::Ack AckOfStatus(int status, const std::string& detail);

// Why its output may not be whole, or nothing.
std::string DoubtAbout(End::Output output);

}  // namespace weir

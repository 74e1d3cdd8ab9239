#pragma once

#include <string>

#include "coordinator/core/report/suggestions.h"

namespace weir::core {

// What an operator can do about a finding, with the `weir` command for it in backticks.
std::string RemedyFor(const Finding& finding);

}  // namespace weir::core

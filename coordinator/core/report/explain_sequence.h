// What holds up a sequence, in words.
#pragma once

#include <string>

#include "coordinator/core/state/context.h"

namespace weir::core {

// Such as: sequence "user-7".
std::string NameOfSequence(const v1::JobSpec& spec);
// For a job that is in line.
std::string ExplainTurn(const Context& c, const v1::Confinement& key, const Job& job);
// For a job that has `blocks_sequence`.
std::string ExplainBlocker(const v1::Job& job);

}  // namespace weir::core

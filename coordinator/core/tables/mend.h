#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "coordinator/core/tables/disk.h"

namespace weir::core {

// How many jobs there are afterwards.
struct Mended {
  uint64_t unfinished = 0;
  uint64_t finished = 0;
  uint64_t lost = 0;  // Only their specs were left. They have failed, and can be retried.
};

// Makes the tables agree again when any of their rows may be missing, or older than the rest. Where
// it is in doubt whether a job has run, it runs again. No grant is kept.
//
// A scan of `disk` must not see what is committed during it.
absl::StatusOr<Mended> Mend(Disk& disk, absl::FunctionRef<void(const Changes&)> commit);

}  // namespace weir::core

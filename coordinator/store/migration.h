// Bringing a store from an older format to this program's.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/core/tables/disk.h"

namespace weir {

class Store;

// Takes a store from one format to the next, through core::Records where it needs rows that are in
// pages. What it returns is committed together with the new version. A step too large for memory
// may commit parts itself, if it can then be run again.
using Migration = std::function<absl::StatusOr<core::Changes>(Store&)>;

// The first is from format 1 to 2, and the last ends at core::kOldestFormat.
std::vector<Migration> Migrations();

// Runs the steps that the store in `folder` lacks, after a checkpoint in `folder`/format-N. One
// that was interrupted resumes, and keeps its checkpoint. A newer format is left for the core to
// refuse.
absl::Status Migrate(Store& store, const std::string& folder, const std::vector<Migration>& steps);

}  // namespace weir

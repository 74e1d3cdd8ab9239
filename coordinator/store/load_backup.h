#pragma once

#include <istream>
#include <string>

#include "absl/status/status.h"

namespace weir {

// Gives the data folder `folder` a restored store. Its blobs go there too, or to `bucket` unless
// that is empty. They are deleted again after an error, or by the next try if this one can't.
absl::Status LoadBackup(std::istream& backup, const std::string& folder, const std::string& bucket);

}  // namespace weir

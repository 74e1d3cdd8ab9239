#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/map.h>

#include <cstdint>
#include <span>
#include <string>

namespace weir::core {

// Adds counts that are by the numbers of an enum to a map that is by their names, leaving out
// zeros.
inline void AddCounts(std::span<const uint64_t> counts,
                      const google::protobuf::EnumDescriptor& names,
                      google::protobuf::Map<std::string, uint64_t>& out) {
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) out[names.FindValueByNumber(static_cast<int>(i))->name()] += counts[i];
  }
}

}  // namespace weir::core

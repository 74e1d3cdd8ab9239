#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace weir {

// What a type's batches may hold. See TypeConfig.Batch.
struct BatchSettings {
  uint32_t max = 1;
  std::map<std::string, uint32_t> max_weight;  // By pool.
  // Never with `max_attempts: 1`, as one tenant's job could then make another's fail for good.
  bool across_tenants = false;
};

}  // namespace weir

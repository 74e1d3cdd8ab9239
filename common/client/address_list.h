#pragma once

#include "weir/endpoint.h"

namespace weir {

// Whether it names several replicas of a cluster. gRPC's own lists, which start with "ipv", do not
// count.
inline bool IsList(const Endpoint& endpoint) {
  return endpoint.address.find(',', 1) != std::string::npos &&
         !endpoint.address.starts_with("ipv") && endpoint.address.find(':') != std::string::npos;
}

}  // namespace weir

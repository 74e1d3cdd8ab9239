// Which replicas of a cluster an address names.
#pragma once

#include <string>

#include "weir/endpoint.h"

namespace weir {

// Whether it has several addresses, with commas. gRPC's own lists, which start with "ipv", do not
// count.
bool IsList(const Endpoint& endpoint);
// HOST:PORT, of a list or of a single address.
std::string FirstAddress(const Endpoint& endpoint);

// Looks up its names, and so may block. If it is a list, or one name with several addresses,
// returns gRPC's target for all that were found. Otherwise the result is empty.
std::string LookUpReplicas(const Endpoint& endpoint);

}  // namespace weir

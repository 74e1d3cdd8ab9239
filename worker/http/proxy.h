#pragma once

#include <stop_token>
#include <vector>

#include "absl/status/status.h"
#include "common/url.h"
#include "worker/http/networks.h"

namespace weir {

// A proxy resolves the name itself, so the socket's address says nothing about the target's. If the
// environment names one, this resolves the target and checks that.
absl::Status CheckBehindProxy(const Origin& origin, const std::vector<Network>& allowed,
                              const std::stop_token& stop);

}  // namespace weir

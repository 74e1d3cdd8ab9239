// A standby answers HTTP by calling the leader, with the caller's own API key.
#pragma once

#include <string>

#include "coordinator/api/desk.h"
#include "coordinator/http/reports.h"

namespace weir::http {

absl::StatusOr<core::Response> AskLeader(const api::Desk& desk, const api::Method& method,
                                         const std::string& request, const std::string& key);
absl::StatusOr<Snapshot> SnapThroughLeader(const api::Desk& desk, const std::string& key);

}  // namespace weir::http

// A standby answers HTTP by calling the leader, with the caller's own API key.
#pragma once

#include <string>

#include "coordinator/api/current_term.h"
#include "coordinator/http/reports.h"

namespace weir::http {

absl::StatusOr<core::Response> AskLeader(const api::CurrentTerm& current, const api::Method& method,
                                         const std::string& request, const std::string& key,
                                         const std::string& caller_address = "");
absl::StatusOr<Snapshot> SnapThroughLeader(const api::CurrentTerm& current, const std::string& key);

}  // namespace weir::http

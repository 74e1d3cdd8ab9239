#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "common/net/web_server.h"
#include "coordinator/api/current_term.h"

namespace weir::http {

// Serves the probes, the metrics, the reports, the dashboard, callbacks, jobs' output, and the RPCs
// that don't wait.
absl::StatusOr<std::unique_ptr<WebServer>> Serve(const ListenAddress& address, const TlsFiles& tls,
                                                 api::CurrentTerm& current);

}  // namespace weir::http

#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "common/net/quota.h"
#include "common/net/web_server.h"
#include "coordinator/api/current_term.h"
#include "coordinator/http/output_feed.h"

namespace weir::http {

// Serves jobs' output as server-sent events. An EventSource gives up for good on any status but
// 200, so trouble that may pass is a 200 that ends at once. Thread-safe.
class OutputStreams {
 public:
  static constexpr api::Roles kRoles = api::kSubmit | api::kWork | api::kRead;

  explicit OutputStreams(api::CurrentTerm& current);

  // GET /output/TOKEN.
  WebResponse OfLink(const WebRequest& request);
  // GET /jobs/ID/output.
  absl::StatusOr<WebResponse> OfJob(const WebRequest& request, const std::string& key);

 private:
  struct Reading {
    uint64_t job_id = 0;
    std::string token;
    std::string key;
    api::Access access;
    // The stream ends once this is false.
    std::function<bool()> is_allowed;
  };

  absl::StatusOr<WebResponse> Start(const WebRequest& request, Reading reading);

  api::CurrentTerm& current_;
  OutputFeeds feeds_{current_};
  Quota places_;
};

}  // namespace weir::http

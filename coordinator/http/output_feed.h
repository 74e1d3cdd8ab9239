#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/api/current_term.h"
#include "weir/endpoint.h"
#include "weir/v1/jobs.pb.h"

namespace grpc {
class Channel;
}

namespace weir::http {

// One reading of a job's output, which lasts while this does. It never holds up the end of a term.
class OutputFeed {
 public:
  using Item = std::optional<absl::StatusOr<v1::ReadOutputResponse>>;

  virtual ~OutputFeed() = default;

  // As loop::OutputReader::Next. Call it now and then even without `on_ready`.
  virtual Item Next() = 0;
};

// Reads from the present term, or on a standby from the leader. Thread-safe.
class OutputFeeds {
 public:
  explicit OutputFeeds(api::CurrentTerm& current) : current_(current) {}

  // `access` is that of `key`. A request with a `url_token` needs neither.
  absl::StatusOr<std::unique_ptr<OutputFeed>> Open(v1::ReadOutputRequest request,
                                                   const std::string& key,
                                                   const api::Access& access,
                                                   std::function<void()> on_ready);

 private:
  std::shared_ptr<grpc::Channel> ChannelTo(const Endpoint& leader);

  api::CurrentTerm& current_;
  std::mutex mutex_;
  // All of a standby's feeds share one connection.
  std::shared_ptr<grpc::Channel> channel_;
  std::string channel_address_;
};

}  // namespace weir::http

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/status.h"

namespace weir::rpc {

// Threads for requests that can take seconds to parse and hash. On gRPC's own few threads, they
// would hold up heartbeats until workers lost their leases. Thread-safe.
class LargeRequests {
 public:
  // Requests of up to `most_bytes` in all may wait.
  explicit LargeRequests(size_t most_bytes);

  // `start` is never called if the request is refused, or if this is destroyed before its turn.
  absl::Status Offer(size_t bytes, std::function<void()> start);

 private:
  struct Request {
    size_t bytes = 0;
    std::function<void()> start;
  };

  void Serve(const std::stop_token& stop);

  const size_t most_bytes_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Request> requests_;
  size_t waiting_bytes_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace weir::rpc

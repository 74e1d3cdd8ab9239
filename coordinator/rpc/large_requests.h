#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace weir::rpc {

// Threads for requests that can take seconds to parse and hash. On gRPC's own few threads, they
// would hold up heartbeats until workers lost their leases. Thread-safe.
class LargeRequests {
 public:
  LargeRequests();

  // `start` is never called if this is destroyed before its turn.
  void Add(size_t bytes, std::function<void()> start);
  // Of the requests whose `start` has not returned.
  size_t bytes() const { return bytes_; }

 private:
  struct Request {
    size_t bytes = 0;
    std::function<void()> start;
  };

  void Serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Request> requests_;
  std::atomic<size_t> bytes_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace weir::rpc

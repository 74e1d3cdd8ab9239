#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "common/client/channel.h"
#include "weir/endpoint.h"
#include "weir/v1/jobs.grpc.pb.h"

namespace weir {

// Waits for any number of jobs, through restarts of the coordinator, on one Watch stream.
// Thread-safe.
class JobWaits {
 public:
  // Called on its own thread.
  using Callback = std::function<void(const absl::StatusOr<v1::Job>&)>;

  // The endpoint must outlive it. `look_up` is called while it has no stream, and may block.
  JobWaits(const Endpoint& endpoint, CurrentStubs stubs, std::function<void()> look_up);
  // Drops the callbacks that have not been called.
  ~JobWaits();

  // Returns a number for Remove.
  uint64_t Add(uint64_t id, Callback finished);
  void Remove(uint64_t id, uint64_t wish);

 private:
  // What to do when one of gRPC's operations is done. Each is called with the lock held.
  using Step = std::function<void(bool ok)>;
  struct Stream;

  void Run();
  void Advance();
  void OpenStream();
  void WriteIds();
  void OnStreamEnd();
  void Settle(uint64_t id, absl::StatusOr<v1::Job> job);

  const Endpoint& endpoint_;
  const CurrentStubs stubs_;
  const std::function<void()> look_up_;

  std::mutex mutex_;
  std::map<uint64_t, std::map<uint64_t, Callback>> wishes_;  // By job, and by their numbers.
  uint64_t last_wish_ = 0;
  // Each job that is wished for is in one of these. Jobs finish roughly in order, so the lowest go
  // first.
  std::set<uint64_t> unsent_;
  std::set<uint64_t> sent_;
  std::vector<uint64_t> forgotten_;  // By this side, and not yet by the stream.
  std::vector<std::pair<std::map<uint64_t, Callback>, absl::StatusOr<v1::Job>>> settled_;

  std::unique_ptr<Stream> stream_;
  bool resting_ = false;
  bool stopping_ = false;
  grpc::Alarm alarm_;
  Step rested_ = [this](bool /*ok*/) { resting_ = false; };
  grpc::CompletionQueue queue_;
  std::thread thread_;
};

}  // namespace weir

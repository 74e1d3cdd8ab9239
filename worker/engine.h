#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "weir/client.h"
#include "weir/worker.h"
#include "worker/link.h"
#include "worker/resource_cache.h"
#include "worker/session.h"
#include "worker/threads.h"

namespace weir {

inline JobHandler AsJobHandler(Handler handler) {
  return
      [handler = std::move(handler)](RunningJob& job) { return handler(job.grant(), job.stop()); };
}

// Gives a Session its threads, its clock and its streams. Deadlines have a thread to themselves, so
// that neither a blocked stream nor a handler can delay a stop.
class Engine {
 public:
  // With a `permit` it is a holder, which runs one grant and then ends. Otherwise `offer` has its
  // types.
  Engine(WorkerOptions options, v1::Hello offer, std::optional<v1::PermitSpec> permit,
         JobHandler handler, Loaders loaders = {});

  absl::Status Run(const std::stop_token& stop);

  using Attempts = std::array<uint64_t, v1::Attempt::Ending_ARRAYSIZE>;
  struct Snapshot {
    bool connected;
    bool draining;
    uint32_t slots;
    size_t running;
    Attempts attempts;
  };
  // For any thread.
  Snapshot Snap();

  // How a holder's work ended, if it ran.
  const std::optional<v1::Ack>& outcome() const { return outcome_; }

  // For a RunningJob, on any thread.
  void Report(uint64_t token, const v1::JobLog& more);
  void Emit(uint64_t token, v1::Chunk chunk);
  // Waits until the grant's output so far is on disk, and returns how many chunks that is.
  absl::StatusOr<uint32_t> StoreOutput(uint64_t token, const std::stop_token& stop);
  std::string PublicUrl();
  absl::Status Save(v1::SaveRequest& request, Client::Timeout timeout);
  // It downloads nothing unasked.
  const Client& client();
  const WorkerOptions& options() const { return options_; }

 private:
  void Drain(Time until);
  bool IsDone(Time now) const;
  void KeepTime(std::unique_lock<std::mutex>& lock);
  void KeepConnected();
  absl::Status ServeStream(std::unique_lock<std::mutex>& lock);
  void KeepWriting(Link& link, const std::stop_token& stop);
  // `owner` keeps the grants alive.
  void Start(const std::vector<const v1::Grant*>& grants, const std::shared_ptr<void>& owner);
  void ReportLoaded(const v1::Loaded& loaded);
  v1::Ack LoadAndHandle(const v1::Grant& grant, const std::stop_token& stop);
  v1::Ack Handle(const v1::Grant& grant, const std::stop_token& stop,
                 const LoadedResources& resources);
  void Work(const v1::Grant& grant, const std::stop_token& stop);
  // Stops the work that the session says to, and wakes whichever thread has something new to do.
  void CarryOutOrders(std::unique_lock<std::mutex>& lock, Time now);

  const WorkerOptions options_;
  const std::optional<v1::PermitSpec> permit_;
  const JobHandler handler_;
  std::once_flag client_made_;
  std::optional<Client> client_;
  ResourceCache resources_;  // Its lock is taken before the one below.

  std::mutex mutex_;
  Session session_;
  absl::flat_hash_map<uint64_t, std::stop_source> stops_;
  // Grants that wait for a thread. Acks wait for those, so that a batch of quick jobs is answered
  // in one message and costs the coordinator one commit.
  std::atomic<size_t> unstarted_ = 0;
  Link* link_ = nullptr;
  bool connected_ = false;
  bool ever_connected_ = false;
  bool has_choice_ = false;  // Of the last link. Only the connecting thread uses it.
  bool started_ = false;
  Time drain_until_ = kNever;
  Time flush_until_;
  bool done_ = false;
  absl::Status refusal_;
  std::optional<v1::Ack> outcome_;
  Attempts attempts_{};

  std::condition_variable clock_wake_;
  Time clock_wakes_at_;
  std::condition_variable_any writer_wake_;
  Time writer_wakes_at_;
  std::condition_variable done_wake_;
  std::condition_variable_any output_stored_;
  Threads threads_;
};

}  // namespace weir

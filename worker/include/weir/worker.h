// Running jobs in your own process.
//
//   weir::Worker worker({.slots = 8});
//   worker.Handle("embed", [](const weir::v1::Grant& grant, std::stop_token stop) {
//     return weir::Succeed(Embed(grant.job().json(), stop));
//   });
//   absl::Status status = worker.Run(shutdown.get_token());
#pragma once

#include <any>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weir/client.h"
#include "weir/resources.h"
#include "weir/v1/jobs.pb.h"
#include "weir/v1/workers.pb.h"

namespace weir {

// Runs one attempt, on a thread of its own, and says how it ended. An exception is a failure.
//
// The stop token fires on a timeout, a cancellation, the end of a drain, or a lease that is about
// to end. Return promptly then; whatever is returned is ignored. The permits are held until the
// handler returns, except that a lost lease frees them a fifth of its length after the token fires.
using Handler = std::function<v1::Ack(const v1::Grant& grant, std::stop_token stop)>;

class Engine;

// One attempt of a job or of a batch, for a handler that reports, saves or waits. Thread-safe.
class RunningJob {
 public:
  // `grant().has_outcomes()` says that it has come back from a wait.
  const v1::Grant& grant() const { return grant_; }
  // As for a Handler.
  const std::stop_token& stop() const { return stop_; }
  // Those of the batch, or the grant itself. With `across_tenants`, each has its own
  // `job().tenant()`.
  std::vector<const v1::Grant*> jobs() const;
  const LoadedResources& resources() const { return resources_; }

  // These never block, and what they say may be lost.
  void Progress(uint64_t done, uint64_t total = 0, std::string_view message = "");
  void Log(std::string_view lines);
  // How much of a pool's rate the work really used: for a batch, in all. A later call for the pool
  // replaces this.
  void Used(const std::string& pool, uint32_t weight);

  // Adds a chunk to the job's output, and never blocks. Text must be UTF-8. It fails in a batch,
  // and with OUT_OF_RANGE past 1 MiB in a chunk or 64 MiB in all. A retry drops what was emitted
  // after the last wait or checkpoint.
  absl::Status Emit(std::string text);
  absl::Status Emit(v1::Chunk chunk);
  // A new URL that takes one POST with no API key. Its body becomes this job's signal `name`.
  absl::StatusOr<std::string> CallbackUrl(std::string_view name) const;

  // These wait for a coordinator that is away, until the attempt is stopped.
  //
  // Returns once it is on disk, with the output so far. The job's next grant has it, and any
  // `blobs` that belong to it.
  absl::Status Checkpoint(std::string bytes, const std::vector<v1::Blob>& blobs = {});
  // Those of its last wait, in order: for its children, or else for its `after`.
  absl::Status ForEachOutcome(const std::function<void(const v1::Outcome&)>& visit) const;
  // One page of any of its waits. The request needs no id.
  absl::StatusOr<v1::Outcomes> ListOutcomes(v1::ListOutcomesRequest request) const;

  // For a worker with `references`, to move large values itself. `transfer()` waits for the
  // coordinator and ends when the attempt is stopped.
  const Client& client() const;
  Transfer transfer() const { return {.stop = stop_, .waits = true}; }

 private:
  friend class Engine;

  RunningJob(Engine& engine, const v1::Grant& grant, const std::stop_token& stop,
             const LoadedResources& resources)
      : engine_(engine), grant_(grant), stop_(stop), resources_(resources) {}

  absl::Status Save(v1::SaveRequest request);
  absl::Status Stage(v1::Children& wait);
  void StoreResult(v1::Ack& ack) const;
  v1::Ack Complete(v1::Ack ack);

  Engine& engine_;
  const v1::Grant& grant_;
  const std::stop_token& stop_;
  const LoadedResources& resources_;
  std::mutex mutex_;
  uint32_t saves_ = 0;
  std::atomic<uint64_t> emitted_bytes_ = 0;
  std::map<std::string, uint32_t> used_;
};

using JobHandler = std::function<v1::Ack(RunningJob& job)>;

v1::Ack Succeed(std::string result = "");
// Retried with backoff.
v1::Ack Fail(std::string error);
// The job itself is wrong, so it is never retried.
v1::Ack Reject(std::string error);
// The upstream is too busy. Tells its pool, and is retried on a budget of its own.
v1::Ack Overloaded(std::string error, std::chrono::milliseconds retry_after = {});
// For a JobHandler: the job gives up its slot and permits, and is granted again when the children
// have finished or the timeout has passed. With no children it sleeps.
v1::Ack WaitFor(std::vector<v1::JobSpec> children, std::optional<std::string> checkpoint = {},
                std::optional<std::chrono::milliseconds> timeout = {});
// The same, until the job is sent the signal `name`. The next grant's `outcomes()` then has that
// `signal()`, and is either `timed_out()` or has one outcome whose result is the signal's value.
v1::Ack WaitForSignal(std::string name, std::optional<std::string> checkpoint = {},
                      std::optional<std::chrono::milliseconds> timeout = {});
// For a batch: one of the above for each of its jobs, in order. Any other Ack is for all of them.
v1::Ack Each(std::vector<v1::Ack> acks);

// A random id for one worker or holder.
std::string NewInstance();

// Tells the coordinator that a dead instance's work has ended, so that its permits need not wait
// for the lease. For supervisors.
absl::Status ReportDeath(const Endpoint& endpoint, const std::string& instance);

struct WorkerOptions {
  Endpoint endpoint;
  // How many attempts run at once. Pools still limit the whole fleet.
  uint32_t slots = 4;
  // The most that the sizes of its loaded resources may come to. With 0, it holds one job's at a
  // time.
  uint32_t capacity = 0;
  // How long running attempts may go on after a stop is requested. The rest are handed back.
  std::chrono::milliseconds drain = std::chrono::seconds(25);
  // Shown in stats and errors. The default is HOST:PID.
  std::string name;
  // HOST:PORT at which to serve /healthz, /readyz and /metrics. By default no port is opened.
  std::string http;
  // By type: the revision of its handler. Change it when the handler's results change, so that the
  // cache doesn't answer with the old ones.
  std::map<std::string, std::string> revisions;
  // Give handlers a value over 1 MiB as its v1::Blob, so that they can read it in parts. By default
  // it is downloaded for them.
  bool references = false;

  // For supervisors: the id to use instead of a new one, and a callback for each new time by which
  // all work must have been killed. It must not block. The last time is in the past if the
  // coordinator has confirmed everything.
  std::string instance;
  std::function<void(std::chrono::steady_clock::time_point)> on_lease;
};

class Worker {
 public:
  explicit Worker(WorkerOptions options = {}) : options_(std::move(options)) {}

  Worker& Handle(const std::string& type, Handler handler);
  // Only such a handler is given a job that has a checkpoint, or that has waited.
  Worker& HandleJobs(const std::string& type, JobHandler handler);
  // The same, for up to the type's `batch.max` jobs at a time.
  Worker& HandleBatches(const std::string& type, JobHandler handler);

  // Has `loader` load the resources of this name, whatever their keys. Each is loaded for the first
  // job that needs it, before that job's timeout starts, and stays until its room is needed.
  template <typename T>
  Worker& Load(const std::string& name, Loader<T> loader) {
    loaders_[name] = [loader =
                          std::move(loader)](const LoadRequest& load) -> absl::StatusOr<std::any> {
      absl::StatusOr<std::unique_ptr<T>> value = loader(load);
      if (!value.ok()) return value.status();
      if (*value == nullptr) return absl::InternalError("the loader returned null");
      return std::any(std::shared_ptr<T>(*std::move(value)));
    };
    return *this;
  }

  // Serves until `stop` is requested, and then drains. It waits for a coordinator that cannot be
  // reached, and fails only if the coordinator refuses the worker. Call it once.
  absl::Status Run(const std::stop_token& stop = {}) const;

 private:
  struct Entry {
    JobHandler handler;
    bool waits = false;
    bool batches = false;
  };

  WorkerOptions options_;
  std::map<std::string, Entry> handlers_;
  std::map<std::string, AnyLoader> loaders_;
};

}  // namespace weir

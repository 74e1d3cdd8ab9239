// The C++ client. The comments in weir/v1/*.proto say what each call does.
//
//   weir::Client client;
//   weir::v1::JobSpec job = weir::JsonJob("embed", R"({"doc":7})");
//   absl::StatusOr<weir::v1::CallResponse> done = client.Call(job);
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "weir/endpoint.h"
#include "weir/v1/admin.pb.h"
#include "weir/v1/jobs.pb.h"
#include "weir/v1/workers.pb.h"

namespace weir {

v1::JobSpec JsonJob(std::string type, std::string json);
v1::JobSpec RawJob(std::string type, std::string bytes);

// Where to go on reading after `emitted.chunks(index)`.
std::string CursorAfter(const v1::Emitted& emitted, int index);

// How long an upload or a download goes on.
struct Transfer {
  std::stop_token stop;
  std::optional<std::chrono::milliseconds> timeout;
  // Whether it waits for a coordinator that is away.
  bool waits = false;
};

// Thread-safe, and cheap to copy. It connects on first use, and again whenever it must. A call
// fails with UNAVAILABLE at once if the coordinator cannot be reached. In a cluster, calls are
// instead repeated for up to 15 s, where that is safe.
//
// It uploads a payload over 1 MiB by itself, and downloads such a result. Get downloads the payload
// too. List and Watch leave both as references.
class Client {
 public:
  using Timeout = std::optional<std::chrono::milliseconds>;
  // Fills `part` with a value's bytes from `offset` on. It may be asked for the same ones again.
  using ReadPart = std::function<absl::Status(uint64_t offset, std::span<char> part)>;
  using WritePart = std::function<absl::Status(std::string_view part)>;

  explicit Client(Endpoint endpoint = {});

  // A copy that downloads nothing unasked. It leaves a large value as a JobSpec's `blob` or as a
  // `result_blob`, to be read with Download.
  Client WithReferences() const;
  // Stores a value, for a JobSpec's `blob`. The first takes constant memory.
  absl::StatusOr<v1::Blob> Upload(uint64_t size, const ReadPart& read,
                                  const Transfer& transfer = {}) const;
  absl::StatusOr<v1::Blob> Upload(std::string_view bytes, const Transfer& transfer = {}) const;
  // Fails only if the coordinator says that it takes no value of this size.
  absl::Status CheckValueSize(uint64_t size, const Transfer& transfer = {}) const;
  // Reads a value of that job. The first takes constant memory, and what it has passed on is right
  // only if it returns OK.
  absl::Status Download(uint64_t job_id, const v1::Blob& blob, const WritePart& write,
                        const Transfer& transfer = {}) const;
  absl::StatusOr<std::string> Download(uint64_t job_id, const v1::Blob& blob,
                                       const Transfer& transfer = {}) const;

  // A refusal is the status.
  absl::StatusOr<v1::Answer> Submit(v1::JobSpec job) const;
  // An answer for each job, where a bad job is REFUSED. What is too much for one request goes in
  // several. If one fails after another is in, its error is the refusal of all the jobs that are
  // left.
  //
  // A request that is refused as a whole with RESOURCE_EXHAUSTED is sent again for `patience`,
  // which is 10 s unless it is given. So is a Call.
  absl::StatusOr<v1::SubmitResponse> Submit(std::vector<v1::JobSpec> jobs) const;
  absl::StatusOr<v1::SubmitResponse> Submit(std::vector<v1::JobSpec> jobs,
                                            std::chrono::milliseconds patience) const;
  // Within 10 minutes, the same jobs under the same `request_id` get the same answers. So it is
  // safe to call again after UNAVAILABLE.
  absl::StatusOr<v1::SubmitResponse> Submit(std::vector<v1::JobSpec> jobs,
                                            std::chrono::milliseconds patience,
                                            const std::string& request_id) const;

  // Submits and waits. A job that has not started within the timeout expires.
  absl::StatusOr<v1::CallResponse> Call(v1::JobSpec job, Timeout timeout = {}) const;
  // The same, but the job is cancelled once nobody waits for it.
  absl::StatusOr<v1::CallResponse> CallOrCancel(v1::JobSpec job, Timeout timeout = {}) const;
  // Keeps waiting while the coordinator restarts. All of a client's waits share one stream.
  absl::StatusOr<v1::Job> Wait(uint64_t id, Timeout timeout = {}) const;

  absl::StatusOr<v1::Job> Get(uint64_t id, Timeout timeout = {}) const;
  // Visits matching jobs, newest first, until `visit` returns false.
  absl::Status List(const v1::Filter& filter,
                    const std::function<bool(const v1::Job&)>& visit) const;
  // Of all its pages.
  absl::StatusOr<v1::CountResponse> Count(const v1::Filter& filter) const;
  // Passes on the responses to `request`, which has a filter or ids, until `visit` returns false or
  // the ids have all finished. It goes on through restarts of the coordinator. It downloads no
  // large result, so for those the request needs `reads_blobs`.
  absl::Status Watch(v1::WatchRequest request,
                     const std::function<bool(const v1::WatchResponse&)>& visit) const;
  absl::Status ListKeys(const std::string& type, const std::string& prefix,
                        const std::function<void(const v1::ListKeysResponse::Key&)>& visit,
                        const std::string& tenant = "") const;
  absl::StatusOr<v1::Outcomes> ListOutcomes(const v1::ListOutcomesRequest& request,
                                            Timeout timeout = {}) const;
  absl::StatusOr<v1::GetLogResponse> GetLog(uint64_t id, uint64_t offset = 0) const;
  // Passes on a job's output until it ends, or `visit` returns false. It goes on through restarts
  // and failovers, and repeats no chunk unless a response says `restarted`. CANCELLED after `stop`.
  absl::Status ReadOutput(v1::ReadOutputRequest request,
                          const std::function<bool(const v1::ReadOutputResponse&)>& visit,
                          const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::GetOutputUrlResponse> GetOutputUrl(uint64_t id, Timeout valid_for = {}) const;
  absl::StatusOr<v1::ExplainResponse> Explain(uint64_t id) const;
  // `instance` is that of the holder's WorkerOptions.
  absl::StatusOr<v1::ExplainHoldResponse> ExplainHold(const std::string& instance,
                                                      Timeout timeout = {}) const;

  // Without a `request_id` it makes one, so that a failover can't double the signal.
  absl::StatusOr<v1::SendSignalResponse> SendSignal(v1::SendSignalRequest request) const;
  absl::StatusOr<v1::Job> Cancel(uint64_t id, bool force = false) const;
  absl::StatusOr<v1::Answer> Retry(uint64_t id, bool from_start = false) const;
  absl::StatusOr<std::vector<v1::Answer>> Retry(const v1::Filter& filter,
                                                bool from_start = false) const;
  // These tell of each page as it is done. `start_token` is a count's, or empty to start from now.
  absl::Status Cancel(const v1::Filter& filter, const std::string& start_token,
                      const std::function<void(uint64_t cancelled)>& done) const;
  absl::Status Retry(const v1::Filter& filter, const std::string& start_token,
                     const std::function<void(const v1::Answer&)>& done,
                     bool from_start = false) const;
  // These return once everything is gone, which is after its work has ended.
  absl::Status Delete(uint64_t id,
                      const std::function<void(const v1::DeleteResponse&)>& done = {}) const;
  absl::Status Delete(const v1::Filter& filter, const std::string& start_token,
                      const std::function<void(const v1::DeleteResponse&)>& done = {}) const;

  absl::StatusOr<v1::StatsResponse> Stats() const;
  // With "NAME:TEXT", it shows only the keys that have that text.
  absl::StatusOr<v1::GetPoolResponse> GetPool(const std::string& name) const;
  absl::StatusOr<v1::GetHistoryResponse> GetHistory(const std::string& pool = "") const;
  absl::StatusOr<v1::GetCoordinatorResponse> GetCoordinator() const;
  // In these three, `name` may be "NAME:KEY", for one key or tenant of the pool.
  absl::StatusOr<v1::SetPoolResponse> SetPool(const std::string& name, uint32_t limit) const;
  // A limit of 0 leaves that as it is.
  absl::StatusOr<v1::SetPoolResponse> SetRate(const std::string& name, const std::string& rate,
                                              uint32_t limit = 0) const;
  absl::StatusOr<v1::ResetPoolResponse> ResetPool(const std::string& name) const;
  absl::Status SetPaused(const v1::SetPausedRequest& request) const;
  absl::StatusOr<v1::ReleaseResponse> Release(uint64_t token, bool force = false) const;
  absl::StatusOr<v1::Schedule> SetSchedule(const std::string& name,
                                           const v1::ScheduleConfig& config) const;
  absl::StatusOr<std::vector<v1::Schedule>> ListSchedules() const;
  absl::StatusOr<v1::ControlScheduleResponse> ControlSchedule(
      const std::string& name, v1::ControlScheduleRequest::Action action) const;
  absl::Status StepDown() const;
  absl::StatusOr<v1::DeclareResponse> Declare(const v1::DeclareRequest& request) const;
  // Visits the entries that have this text, newest first, until `visit` returns false.
  absl::Status ListAudit(const std::string& text,
                         const std::function<bool(const v1::AuditEntry&)>& visit) const;
  // Passes on a backup piece by piece. It is whole if this returns OK. If this sets `lacks_values`,
  // it is whole but for the large values that the error names.
  absl::Status Backup(const std::function<absl::Status(std::string_view)>& write,
                      bool* lacks_values = nullptr) const;
  // Takes about as long as copying the store.
  absl::StatusOr<v1::PurgeResponse> Purge() const;

 private:
  friend class Follower;
  friend class Engine;

  absl::StatusOr<v1::CallResponse> SendCall(v1::JobSpec job, Timeout timeout, bool cancel) const;
  absl::StatusOr<v1::SubmitResponse> SubmitParts(std::vector<v1::JobSpec> jobs,
                                                 std::chrono::milliseconds patience,
                                                 const std::string& request_id) const;
  absl::Status Save(const v1::SaveRequest& request, Timeout timeout) const;

  struct Connection;

  std::shared_ptr<Connection> connection_;
  bool references_ = false;
};

// Waits for many jobs at once, through restarts of the coordinator. Thread-safe.
class Follower {
 public:
  // Called on the follower's own thread.
  using Callback = std::function<void(const absl::StatusOr<v1::Job>&)>;

  explicit Follower(const Client& client);
  // Drops the callbacks that have not been called.
  ~Follower();

  void Follow(uint64_t id, Callback finished);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir

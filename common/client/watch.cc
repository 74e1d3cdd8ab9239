// Waiting for jobs, and watching them.
#include <algorithm>
#include <future>
#include <set>
#include <thread>

#include "common/client/invoke.h"
#include "common/client/job_waits.h"
#include "common/client/values.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "weir/client.h"

namespace weir {

absl::StatusOr<v1::Job> Client::Wait(uint64_t id, Timeout timeout) const {
  const Deadline deadline = DeadlineAfter(timeout);
  // Once it has been reached, it is taken to be restarting.
  WEIR_RETURN_IF_ERROR(connection_->reached ? absl::OkStatus() : connection_->Reach(deadline));
  const auto promise = std::make_shared<std::promise<absl::StatusOr<v1::Job>>>();
  std::future<absl::StatusOr<v1::Job>> job = promise->get_future();
  JobWaits& waits = connection_->Waits();
  const uint64_t wish = waits.Add(id, [promise](const auto& ended) { promise->set_value(ended); });
  if (!timeout || job.wait_until(deadline) == std::future_status::ready) {
    absl::StatusOr<v1::Job> ended = job.get();
    if (!ended.ok() || references_) return ended;
    WEIR_RETURN_IF_ERROR(
        DownloadResult(*this, *ended, {.timeout = TimeLeft(deadline), .waits = true}));
    return ended;
  }
  waits.Remove(id, wish);
  if (connection_->stubs()->channel->GetState(false) != GRPC_CHANNEL_READY)
    return UnreachableError(connection_->endpoint);
  return absl::DeadlineExceededError("Deadline Exceeded");
}

absl::Status Client::Watch(v1::WatchRequest request,
                           const std::function<bool(const v1::WatchResponse&)>& visit) const {
  WEIR_RETURN_IF_ERROR(connection_->Reach(Deadline::max()));
  std::set<uint64_t> unfinished(request.ids().begin(), request.ids().end());
  for (;; std::this_thread::sleep_for(kWatchAgainAfter)) {
    if (absl::IsUnavailable(connection_->Connect(Deadline::max()))) continue;
    grpc::ClientContext context;
    AddApiKey(connection_->endpoint, context);
    const auto stream = connection_->stubs()->jobs->Watch(&context);
    request.mutable_ids()->Assign(unfinished.begin(), unfinished.end());
    stream->WriteLast(request, {});
    bool wanted = true;
    for (v1::WatchResponse response; wanted && stream->Read(&response);) {
      request.set_cursor(response.cursor());
      for (const v1::Event& event : response.events()) {
        if (!event.has_job() || IsFinished(event.job().state())) unfinished.erase(event.id());
      }
      wanted = visit(response);
    }
    if (!wanted) context.TryCancel();
    absl::Status status = Explained(connection_->endpoint, stream->Finish());
    if (!wanted) return absl::OkStatus();
    if (!absl::IsUnavailable(status)) return status;
  }
}

class Follower::Impl {
 public:
  explicit Impl(const Client& of) : client(of), waits(of.connection_->NewWaits()) {}
  ~Impl() { stop.request_stop(); }

  void Finish(const absl::StatusOr<v1::Job>& job, const Callback& finished) const {
    if (!job.ok() || !job->has_result_blob() || client.references_) return finished(job);
    v1::Job whole = *job;
    const absl::Status status =
        DownloadResult(client, whole, {.stop = stop.get_token(), .waits = true});
    if (stop.stop_requested()) return;
    status.ok() ? finished(std::move(whole)) : finished(status);
  }

  const Client client;
  std::stop_source stop;
  const std::unique_ptr<JobWaits> waits;
};

Follower::Follower(const Client& client) : impl_(std::make_unique<Impl>(client)) {}

Follower::~Follower() = default;

void Follower::Follow(uint64_t id, Callback finished) {
  if (const absl::Status& usable = impl_->client.connection_->usable; !usable.ok())
    return finished(usable);
  impl_->waits->Add(id, [impl = impl_.get(), finished = std::move(finished)](const auto& job) {
    impl->Finish(job, finished);
  });
}

}  // namespace weir

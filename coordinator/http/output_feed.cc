#include "coordinator/http/output_feed.h"

#include <grpcpp/support/client_callback.h>

#include <condition_variable>
#include <utility>

#include "common/client/channel.h"
#include "common/status.h"
#include "coordinator/cluster/replica.h"
#include "coordinator/loop/output_reader.h"
#include "weir/v1/jobs.grpc.pb.h"

namespace weir::http {
namespace {

class OwnFeed final : public OutputFeed {
 public:
  explicit OwnFeed(std::shared_ptr<loop::OutputReader> reader) : reader_(std::move(reader)) {}
  ~OwnFeed() override { reader_->Close(); }

  Item Next() override { return reader_->Next(); }

 private:
  const std::shared_ptr<loop::OutputReader> reader_;
};

// A standby's call to the leader. It reads one response ahead.
class RelayedFeed final : public OutputFeed, grpc::ClientReadReactor<v1::ReadOutputResponse> {
 public:
  RelayedFeed(const std::shared_ptr<grpc::Channel>& channel, const Endpoint& leader,
              const cluster::Replica& replica, v1::ReadOutputRequest request,
              std::function<void()> on_ready)
      : stub_(channel),
        leader_(leader.address),
        replica_(replica),
        request_(std::move(request)),
        on_ready_(std::move(on_ready)) {
    AddApiKey(leader, context_);
    stub_.async()->ReadOutput(&context_, &request_, this);
    AddHold();  // Until no further read can be started.
    StartRead(&response_);
    StartCall();
  }

  ~RelayedFeed() override {
    context_.TryCancel();
    std::unique_lock lock(mutex_);
    closed_ = true;
    if (has_response_) {
      lock.unlock();
      RemoveHold();
      lock.lock();
    }
    done_.wait(lock, [this] { return !ending_.ok(); });
  }

  Item Next() override {
    std::unique_lock lock(mutex_);
    if (!ending_.ok()) return ending_;
    const bool has_response = std::exchange(has_response_, false);
    lock.unlock();
    if (has_response) {
      Item item = std::exchange(response_, {});
      StartRead(&response_);
      return item;
    }
    // A leader that is frozen, or whose host has died, never hangs up.
    const absl::StatusOr<Endpoint> leader = replica_.LeaderEndpoint();
    if (leader.ok() && leader->address == leader_) return std::nullopt;
    return absl::UnavailableError("the leader has changed");
  }

 private:
  void OnReadDone(bool ok) override {
    std::unique_lock lock(mutex_);
    has_response_ = ok && !closed_;
    if (has_response_) return on_ready_();
    lock.unlock();
    RemoveHold();
  }

  void OnDone(const grpc::Status& status) override {
    const std::lock_guard lock(mutex_);
    ending_ = status.ok() ? absl::UnavailableError("the leader has hung up") : FromGrpc(status);
    on_ready_();
    done_.notify_all();
  }

  v1::Jobs::Stub stub_;
  const std::string leader_;
  const cluster::Replica& replica_;
  const v1::ReadOutputRequest request_;
  const std::function<void()> on_ready_;
  grpc::ClientContext context_;
  v1::ReadOutputResponse response_;

  std::mutex mutex_;
  std::condition_variable done_;
  bool has_response_ = false;
  bool closed_ = false;
  absl::Status ending_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFeed>> OutputFeeds::Open(v1::ReadOutputRequest request,
                                                              const std::string& key,
                                                              const api::Access& access,
                                                              std::function<void()> on_ready) {
  return current_.With([&](api::Api* api) -> absl::StatusOr<std::unique_ptr<OutputFeed>> {
    if (api != nullptr) {
      return std::make_unique<OwnFeed>(loop::OutputReader::Open(
          api->inbox, api->outbox, std::move(request), {access.key}, std::move(on_ready)));
    }
    if (current_.replica == nullptr) return loop::StoppingError();
    WEIR_ASSIGN_OR_RETURN(Endpoint leader, current_.replica->LeaderEndpoint());
    if (request.url_token().empty()) leader.api_key = key;
    WEIR_RETURN_IF_ERROR(CheckEndpoint(leader));
    return std::make_unique<RelayedFeed>(ChannelTo(leader), leader, *current_.replica,
                                         std::move(request), std::move(on_ready));
  });
}

std::shared_ptr<grpc::Channel> OutputFeeds::ChannelTo(const Endpoint& leader) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(channel_address_, leader.address) != leader.address)
    channel_ = NewChannel(leader);
  return channel_;
}

}  // namespace weir::http

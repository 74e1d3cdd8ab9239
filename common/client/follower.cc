#include <grpcpp/completion_queue.h>

#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "common/client/channel.h"
#include "common/limits.h"
#include "weir/client.h"

namespace weir {

class Follower::Impl {
 public:
  explicit Impl(Client client) : client_(std::move(client)), thread_([this] { Run(); }) {}

  ~Impl() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
      for (Call& call : calls_) call.context.TryCancel();
      queue_.Shutdown();
    }
    thread_.join();
  }

  void Follow(uint64_t id, Callback finished) {
    if (const absl::Status& usable = client_.connection_->usable; !usable.ok())
      return finished(usable);
    const std::lock_guard lock(mutex_);
    backlog_.push_back({id, std::move(finished)});
    StartCalls();
  }

 private:
  struct Followed {
    uint64_t id;
    Callback finished;
  };

  struct Call {
    Followed job;
    std::list<Call>::iterator self;
    grpc::ClientContext context;
    v1::WaitResponse response;
    grpc::Status status;
    std::unique_ptr<grpc::ClientAsyncResponseReader<v1::WaitResponse>> reader;
  };

  void StartCalls() {
    for (; !stopping_ && !backlog_.empty() && calls_.size() < kMaxFollowedJobs;
         backlog_.pop_front()) {
      Call& call = calls_.emplace_front();
      call.self = calls_.begin();
      call.job = std::move(backlog_.front());
      call.context.set_wait_for_ready(true);
      AddApiKey(client_.connection_->endpoint, call.context);
      v1::WaitRequest request;
      request.set_id(call.job.id);
      call.reader = client_.connection_->jobs->AsyncWait(&call.context, request, &queue_);
      call.reader->Finish(&call.response, &call.status, &call);
    }
  }

  void Run() {
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      Call& call = *static_cast<Call*>(tag);
      const absl::Status status = FromGrpc(call.status);
      const bool again = IsInterruption(status);
      if (status.ok()) call.job.finished(call.response.job());
      if (!status.ok() && !again) call.job.finished(status);
      const std::lock_guard lock(mutex_);
      if (again) backlog_.push_front(std::move(call.job));
      calls_.erase(call.self);
      StartCalls();
    }
  }

  const Client client_;
  std::mutex mutex_;
  grpc::CompletionQueue queue_;
  std::deque<Followed> backlog_;
  std::list<Call> calls_;
  bool stopping_ = false;
  std::thread thread_;
};

Follower::Follower(const Client& client) : impl_(std::make_unique<Impl>(client)) {}

Follower::~Follower() = default;

void Follower::Follow(uint64_t id, Callback finished) { impl_->Follow(id, std::move(finished)); }

}  // namespace weir

#pragma once

#include <grpcpp/client_context.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/clock.h"
#include "weir/endpoint.h"
#include "weir/v1/jobs.grpc.pb.h"

namespace weir {

struct Stubs;
using CurrentStubs = std::function<std::shared_ptr<const Stubs>()>;

// Lets threads that submit at the same time share the messages of one SubmitStream. It has no
// thread of its own: one of the callers sends each message. Thread-safe.
class SharedSubmits {
 public:
  using Answer = absl::StatusOr<v1::SubmitResponse>;

  // The endpoint must outlive it.
  SharedSubmits(const Endpoint& endpoint, CurrentStubs stubs)
      : endpoint_(endpoint), stubs_(std::move(stubs)) {}

  // `alone` sends the request in a call of its own. That is for a large request, one with no
  // company, and one whose message the coordinator refused as a whole.
  Answer Send(v1::SubmitRequest& request, absl::FunctionRef<Answer()> alone);

 private:
  struct Pending {
    v1::SubmitRequest& request;
    size_t bytes = 0;
    bool done = false;
    std::optional<Answer> answer;
    std::condition_variable changed;
  };

  struct Stream {
    ~Stream() { context.TryCancel(); }

    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientReaderWriter<v1::SubmitStreamRequest, v1::SubmitStreamResponse>>
        rpc;
  };

  void Exchange(const std::vector<Pending*>& batch);

  const Endpoint& endpoint_;
  const CurrentStubs stubs_;

  std::mutex mutex_;
  std::deque<Pending*> pending_;  // The first sends a message for itself and those after it.
  size_t alone_ = 0;              // Small requests that are in calls of their own.
  Time used_at_;
  Time gather_until_;
  size_t expected_ = 0;
  std::unique_ptr<Stream> stream_;  // It is the sender's.
};

}  // namespace weir

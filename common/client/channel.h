// Reaching the coordinator.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/client/shared_submits.h"
#include "common/clock.h"
#include "weir/client.h"
#include "weir/v1/admin.grpc.pb.h"
#include "weir/v1/jobs.grpc.pb.h"
#include "weir/v1/workers.grpc.pb.h"

namespace weir {

using Deadline = std::chrono::system_clock::time_point;

// Shares no connection, and no memory of failures, with any other channel.
// The endpoint must have passed CheckEndpoint.
//
// With `replicas`, from LookUpReplicas, it leaves one that doesn't answer a ping within a second.
// But a ping waits behind what is being sent, so a channel for `large` messages gives it much
// longer.
std::shared_ptr<grpc::Channel> NewChannel(const Endpoint& endpoint, bool large = false,
                                          const std::string& replicas = "");

// Call it for every call.
void AddApiKey(const Endpoint& endpoint, grpc::ClientContext& context);

absl::Status FromGrpc(const grpc::Status& status);
// A coordinator that is stopping cancels the calls that it has not yet looked at.
inline bool IsInterruption(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status);
}
// `cause` is what gRPC said, if anything.
bool HasHungUp(const std::string& cause);
absl::Status UnreachableError(const Endpoint& endpoint, const std::string& cause = "");

// Puts what gRPC said of a call's end into better words.
absl::Status Explained(const Endpoint& endpoint, const grpc::Status& ending);

// A channel to the addresses that one lookup has found.
struct Stubs {
  Stubs(const Endpoint& endpoint, bool large, std::string found);

  const std::string replicas;
  const std::shared_ptr<grpc::Channel> channel;
  const std::unique_ptr<v1::Jobs::Stub> jobs;
  const std::unique_ptr<v1::Admin::Stub> admin;
  const std::unique_ptr<v1::Permits::Stub> permits;
  const std::unique_ptr<v1::Workers::Stub> workers;
};

class JobWaits;

struct Client::Connection {
  explicit Connection(Endpoint to, const Connection* small = nullptr);
  ~Connection();

  // They are replaced when the endpoint's names lead to other replicas.
  std::shared_ptr<const Stubs> stubs() const;
  // For Client::Wait. It is started when it is first needed.
  JobWaits& Waits() const;
  std::unique_ptr<JobWaits> NewWaits() const;
  // One for large messages, so that small ones do not wait behind them.
  const Connection& Large() const;

  // Tries once.
  absl::Status Connect(Deadline by) const;
  // Whether, as far as it knows, another replica may be about to take over.
  bool FailsOver() const { return *fails_over_; }
  // Connects, and makes a call whose request has so many bytes. In a cluster it tries again until a
  // leader answers, though after sending only if it `may_repeat`.
  absl::Status Attempt(Deadline deadline, bool may_repeat, size_t bytes,
                       absl::FunctionRef<absl::Status(const Stubs&)> call) const;
  // Connects in the same way.
  absl::Status Reach(Deadline deadline) const;
  // Connects first, if that is the only way to know.
  absl::StatusOr<bool> IsCluster(Deadline deadline) const;

  const Endpoint endpoint;
  const absl::Status usable;
  mutable std::atomic<bool> reached = false;
  mutable std::atomic<bool> is_current = false;  // See CheckNotOlder.
  mutable SharedSubmits submits{endpoint, [this] { return stubs(); }};

 private:
  void LookUpAgain() const;
  absl::Status AwaitReady(const Stubs& to, Deadline by) const;
  absl::Status AskIfInCluster(const Stubs& to, Deadline by) const;

  const bool is_large_;
  const std::shared_ptr<std::atomic<bool>> fails_over_;  // It is shared with Large().
  mutable std::atomic<bool> has_asked_ = false;          // Since it last had to connect.
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Stubs> stubs_;
  mutable Time looked_up_at_ = SteadyNow();
  mutable std::once_flag started_;
  mutable std::unique_ptr<JobWaits> waits_;
  mutable std::once_flag large_made_;
  mutable std::unique_ptr<Connection> large_;
};

}  // namespace weir

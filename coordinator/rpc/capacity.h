#pragma once

#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>

#include <memory>
#include <thread>

#include "absl/status/statusor.h"

namespace weir::rpc {

// Keeps what gRPC holds, for open calls and for requests that are still arriving, within the host's
// memory. Thread-safe.
//
// Past its quota gRPC cancels calls at random, even workers' streams. So the quota is a last
// resort: it grows with the calls that were let in, and into memory that nothing else uses.
class Capacity {
 public:
  // Counts as one open call until it is destroyed.
  using Place = std::shared_ptr<const void>;

  Capacity();

  void Configure(grpc::ServerBuilder& builder);
  // For a call that a client may keep open for as long as it likes. Workers need none.
  absl::StatusOr<Place> TakePlace() const;

 private:
  size_t open_calls() const { return places_.use_count() - 1; }
  void ResizeQuota();

  const Place places_ = std::make_shared<char>();
  grpc::ResourceQuota quota_;
  std::jthread thread_;
};

}  // namespace weir::rpc

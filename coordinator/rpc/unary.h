#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>

#include "common/host_memory.h"
#include "common/limits.h"
#include "coordinator/api/api.h"
#include "coordinator/rpc/capacity.h"
#include "coordinator/rpc/large_requests.h"
#include "coordinator/rpc/unread.h"

namespace weir::rpc {

// Calls that are one request and one answer.
class UnaryCalls {
 public:
  UnaryCalls(api::Api& api, const Capacity& capacity, std::shared_ptr<Unread> unread)
      : api_(api), capacity_(capacity), unread_(std::move(unread)) {}

  grpc::ServerUnaryReactor* Start(const api::Method& method, grpc::CallbackServerContext& context,
                                  const grpc::ByteBuffer& request, grpc::ByteBuffer& response);

 private:
  class Call;
  class Cancellable;

  api::Api& api_;
  const Capacity& capacity_;
  const std::shared_ptr<Unread> unread_;
  // Apart, so that a flood of submissions holds up nothing else.
  LargeRequests large_submissions_{ScaledToHost(kMaxUnparsedBytes, kLeastBufferBytes)};
  LargeRequests large_others_{ScaledToHost(kMaxOtherUnparsedBytes, kLeastBufferBytes)};
};

}  // namespace weir::rpc

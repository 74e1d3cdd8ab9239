#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>

#include "coordinator/api/api.h"
#include "coordinator/rpc/unread.h"

namespace weir::rpc {

// Carries a Jobs.Watch. It tells the core as it writes, and the core sends only a little ahead of
// that.
grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* StartWatch(
    api::Api& api, const api::Method& method, std::shared_ptr<Unread> unread,
    const grpc::CallbackServerContext& context);

}  // namespace weir::rpc

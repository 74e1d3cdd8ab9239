#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/client/channel.h"

namespace weir {

// Makes a unary call for which there is no stub.
inline absl::StatusOr<std::string> CallWithBytes(const std::shared_ptr<grpc::Channel>& channel,
                                                 grpc::ClientContext& context,
                                                 const std::string& path,
                                                 const std::string& request) {
  grpc::CompletionQueue queue;
  const grpc::Slice slice(request);
  const auto call = grpc::GenericStub(channel).PrepareUnaryCall(
      &context, path, grpc::ByteBuffer(&slice, 1), &queue);
  grpc::ByteBuffer response;
  grpc::Status status;
  call->StartCall();
  call->Finish(&response, &status, &queue);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  if (!status.ok()) return FromGrpc(status);
  grpc::Slice whole;
  response.DumpToSingleSlice(&whole);
  return std::string(whole.begin(), whole.end());
}

}  // namespace weir

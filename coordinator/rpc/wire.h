// Calls are served as bytes, so that nothing is parsed for a caller without a key.
#pragma once

#include <google/protobuf/message.h>
#include <grpc/slice.h>
#include <grpcpp/grpcpp.h>

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "coordinator/api/api.h"
#include "coordinator/api/keys.h"

namespace weir::rpc {

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

// Empty if there is none.
inline std::string HeaderOf(const grpc::ServerContextBase& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  return found == context.client_metadata().end()
             ? std::string()
             : std::string(found->second.data(), found->second.size());
}

inline std::string KeyOf(const grpc::ServerContextBase& context) {
  return api::KeyIn(HeaderOf(context, "authorization"), HeaderOf(context, "x-api-key"));
}

// The caller's, without its port.
std::string AddressOf(const api::Api& api, const grpc::ServerContextBase& context);

// `size` is what ByteSizeLong has just returned.
inline grpc::Slice SliceOf(const google::protobuf::Message& message, size_t size) {
  grpc_slice slice = grpc_slice_malloc(size);
  message.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(slice));
  return {slice, grpc::Slice::STEAL_REF};
}

// A message's bytes, in one piece.
class Bytes {
 public:
  explicit Bytes(const grpc::ByteBuffer& buffer) {
    if (!buffer.TrySingleSlice(&slice_).ok()) buffer.DumpToSingleSlice(&slice_);
  }
  std::string_view view() const {
    return {reinterpret_cast<const char*>(slice_.begin()), slice_.size()};
  }

 private:
  grpc::Slice slice_;
};

}  // namespace weir::rpc

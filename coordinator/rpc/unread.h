#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/slice.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace weir::rpc {

// Bounds the memory of responses that callers have not read. Cancelling a call would not: gRPC
// keeps its bytes for as long as the connection is blocked. Thread-safe.
class Unread : public std::enable_shared_from_this<Unread> {
 public:
  // Counts against the connection until gRPC lets go of it. Nothing if there is no room.
  // `size` is what the message's ByteSizeLong has just returned.
  std::optional<grpc::Slice> Serialize(const std::string& connection,
                                       const google::protobuf::MessageLite& message, size_t size);

 private:
  struct Loan;

  std::mutex mutex_;
  std::map<std::string, size_t> by_connection_;
  size_t total_ = 0;
};

}  // namespace weir::rpc

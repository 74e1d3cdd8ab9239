#pragma once

#include <grpcpp/grpcpp.h>

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "coordinator/api/api.h"
#include "coordinator/rpc/capacity.h"
#include "coordinator/rpc/pacer.h"
#include "coordinator/rpc/unread.h"

namespace weir::rpc {

using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// A client's stream, which passes small messages to the core and writes its responses in order.
class MessageStream : public Reactor, public loop::Recipient {
 public:
  MessageStream(api::Api& api, const api::Method& method, std::shared_ptr<Unread> unread,
                const grpc::CallbackServerContext& context);

  static Reactor* Start(const std::shared_ptr<MessageStream>& stream,
                        absl::StatusOr<Capacity::Place> place);

 protected:
  // These two are called with the lock held. `bytes` is nothing once the caller has closed its
  // side.
  virtual absl::Status Pass(std::optional<std::string_view> bytes) = 0;
  virtual void OnWritten(size_t bytes) = 0;

  void ReadNext() { StartRead(&in_); }
  void Write(const google::protobuf::Message& response);
  void Close(const absl::Status& status);
  // The same without the lock.
  void End(const absl::Status& status) override;
  absl::Status Reauthorize() const { return api_.keys.Reauthorize(key_, roles_, *access_); }

  api::Api& api_;
  const std::string key_;
  api::Roles roles_;
  const absl::StatusOr<api::Access> access_;
  core::CallId id_ = 0;
  std::mutex mutex_;

 private:
  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnCancel() override { End(absl::CancelledError()); }
  void OnDone() override;
  void Respond(core::Response&& response) override;
  void Dismiss() override { End(loop::StoppingError()); }
  void Pump();

  const std::shared_ptr<Unread> unread_;
  const std::string peer_;
  Capacity::Place place_;
  grpc::ByteBuffer in_;
  std::deque<grpc::ByteBuffer> queue_;
  size_t writing_ = 0;
  bool busy_ = false;
  std::optional<absl::Status> ending_;
};

// Jobs.Watch tells the core as it writes, and the core sends only a little ahead of that.
std::shared_ptr<MessageStream> NewWatchStream(api::Api& api, const api::Method& method,
                                              std::shared_ptr<Unread> unread,
                                              const grpc::CallbackServerContext& context);
// Jobs.ReadOutput reads more once it has written the last response.
std::shared_ptr<MessageStream> NewOutputStream(api::Api& api, const api::Method& method,
                                               std::shared_ptr<Unread> unread, Pacer& pacer,
                                               const grpc::CallbackServerContext& context);
// Jobs.SubmitStream reads a message once it has answered the one before.
std::shared_ptr<MessageStream> NewSubmitStream(api::Api& api, const api::Method& method,
                                               std::shared_ptr<Unread> unread,
                                               const grpc::CallbackServerContext& context);

}  // namespace weir::rpc

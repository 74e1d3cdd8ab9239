#include "coordinator/rpc/stream.h"

#include <memory>
#include <mutex>
#include <optional>

#include "common/status.h"
#include "coordinator/api/parse.h"
#include "coordinator/loop/conversation.h"
#include "coordinator/rpc/wire.h"

namespace weir::rpc {
namespace {

using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

grpc::ByteBuffer BufferOf(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

grpc::ByteBuffer ForHolder(const core::Outgoing& response) {
  v1::HoldResponse hold;
  WEIR_CHECK(hold.mutable_work()->ParseFromString(response.bytes()));
  return BufferOf(hold.SerializeAsString());
}

class Stream final : public Reactor, public loop::Recipient {
 public:
  Stream(api::Api& api, const api::Method& method, std::string key)
      : api_(api),
        roles_(method.roles),
        key_(std::move(key)),
        access_(api.keys.Authorize(key_, roles_)),
        holder_(method.descriptor().input_type() == v1::HoldRequest::descriptor()) {}

  static Stream* Start(const std::shared_ptr<Stream>& stream) {
    const std::lock_guard lock(stream->mutex_);
    stream->id_ = stream->api_.outbox.Add(stream);
    stream->conversation_.emplace(stream->api_.inbox, stream->id_, stream->holder_,
                                  core::Caller{stream->access_.value_or(api::Access()).key},
                                  stream->api_.replica != nullptr,
                                  stream->api_.vitals.public_url());
    stream->Continue(stream->access_.status());
    return stream.get();
  }

 private:
  absl::Status Parse(v1::HoldRequest& request) {
    WEIR_RETURN_IF_ERROR(api_.keys.Reauthorize(key_, roles_, *access_));
    const Bytes bytes(std::exchange(in_, {}));
    return holder_ ? api::ParseRequest(bytes.view(), request)
                   : api::ParseRequest(bytes.view(), *request.mutable_work());
  }

  void OnReadDone(bool ok) override {
    if (!ok) return End(absl::OkStatus());
    v1::HoldRequest request;
    const absl::Status status = Parse(request);
    const std::lock_guard lock(mutex_);
    if (status.ok()) {
      conversation_->Receive(std::move(*request.mutable_work()),
                             request.has_permit() ? std::optional(request.permit()) : std::nullopt);
    }
    Continue(status);
  }

  void Continue(const absl::Status& status) {
    if (!status.ok()) conversation_->End(status);
    if (!conversation_->ending()) StartRead(&in_);
    Pump();
  }

  void Allow(core::AllowLease allowed) override {
    const std::lock_guard lock(mutex_);
    conversation_->Allow(allowed);
    Pump();
  }

  void Confirm(core::Renewed renewed) override {
    const std::lock_guard lock(mutex_);
    conversation_->Confirm(renewed);
    Pump();
  }

  std::optional<core::Renewed> Unanswered() override {
    const std::lock_guard lock(mutex_);
    return conversation_->unanswered();
  }

  void Send(core::Outgoing&& response) override {
    const std::lock_guard lock(mutex_);
    conversation_->Respond(std::move(response));
    Pump();
  }

  void End(const absl::Status& status) override {
    const std::lock_guard lock(mutex_);
    conversation_->End(status);
    Pump();
  }

  // OK, because an error status could overtake the last Lease.
  void Dismiss() override { End(absl::OkStatus()); }

  // The only caller of StartWrite and Finish: one write at a time, and Finish after the last.
  void Pump() {
    if (std::exchange(busy_, true)) return;
    if (const std::optional<core::Outgoing> next = conversation_->TakeResponse()) {
      out_ = holder_ ? ForHolder(*next) : BufferOf(next->bytes());
      StartWrite(&out_);
    } else if (conversation_->ending()) {
      Finish(ToGrpc(*conversation_->ending()));
    } else {
      busy_ = false;
    }
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    out_.Clear();
    if (!ok) conversation_->End(absl::CancelledError());
    busy_ = false;
    Pump();
  }

  void OnCancel() override { End(absl::CancelledError()); }

  void OnDone() override {
    // The thread that called Finish may not have let go of the lock yet.
    std::unique_lock lock(mutex_);
    lock.unlock();
    api_.outbox.Remove(id_);
  }

  api::Api& api_;
  const api::Roles roles_;
  const std::string key_;
  const absl::StatusOr<api::Access> access_;
  const bool holder_;
  grpc::ByteBuffer in_;

  std::mutex mutex_;
  core::CallId id_ = 0;
  std::optional<loop::Conversation> conversation_;
  grpc::ByteBuffer out_;
  bool busy_ = false;
};

}  // namespace

Reactor* StartStream(api::Api& api, const api::Method& method,
                     const grpc::CallbackServerContext& context) {
  return Stream::Start(std::make_shared<Stream>(api, method, KeyOf(context)));
}

}  // namespace weir::rpc

#include "coordinator/rpc/message_stream.h"

#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "coordinator/rpc/wire.h"

namespace weir::rpc {

MessageStream::MessageStream(api::Api& api, const api::Method& method,
                             std::shared_ptr<Unread> unread,
                             const grpc::CallbackServerContext& context)
    : api_(api),
      key_(KeyOf(context)),
      roles_(method.roles),
      access_(api.keys.Authorize(key_, roles_)),
      unread_(std::move(unread)),
      peer_(context.peer()) {}

Reactor* MessageStream::Start(const std::shared_ptr<MessageStream>& stream,
                              absl::StatusOr<Capacity::Place> place) {
  const std::lock_guard lock(stream->mutex_);
  stream->id_ = stream->api_.outbox.Add(stream);
  absl::Status status = stream->access_.status();
  status.Update(place.status());
  if (status.ok()) stream->place_ = *std::move(place);
  status.ok() ? stream->ReadNext() : stream->Close(status);
  return stream.get();
}

void MessageStream::OnReadDone(bool ok) {
  const std::lock_guard lock(mutex_);
  if (ending_) return;
  const Bytes bytes(std::exchange(in_, {}));
  absl::Status status = Reauthorize();
  if (status.ok() && bytes.view().size() > kLargeRequestBytes) {
    status = Invalid("a message on this stream takes up to {} bytes", kLargeRequestBytes);
  }
  if (status.ok()) status = Pass(ok ? std::optional(bytes.view()) : std::nullopt);
  if (!status.ok()) Close(status);
}

void MessageStream::Respond(core::Response&& response) {
  const std::lock_guard lock(mutex_);
  Write(*response);
}

void MessageStream::Write(const google::protobuf::Message& response) {
  if (ending_) return;
  if (const absl::Status status = Reauthorize(); !status.ok()) return Close(status);
  const std::optional<grpc::Slice> slice =
      unread_->Serialize(peer_, response, response.ByteSizeLong());
  if (!slice) {
    return Close(absl::UnavailableError("too many responses have not been read; connect again"));
  }
  queue_.emplace_back(&*slice, 1);
  Pump();
}

void MessageStream::End(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  Close(status);
}

void MessageStream::Close(const absl::Status& status) {
  if (ending_) return;
  ending_ = status;
  if (place_) api_.inbox.Withdraw(id_);
  Pump();
}

// One write at a time, and Finish after the last.
void MessageStream::Pump() {
  if (busy_ || (queue_.empty() && !ending_)) return;
  busy_ = true;
  if (queue_.empty()) return Finish(ToGrpc(*ending_));
  writing_ = queue_.front().Length();
  StartWrite(&queue_.front());
}

void MessageStream::OnWriteDone(bool ok) {
  const std::lock_guard lock(mutex_);
  ok ? queue_.pop_front() : queue_.clear();
  if (!ok) Close(absl::CancelledError());
  if (!ending_) OnWritten(writing_);
  busy_ = false;
  Pump();
}

void MessageStream::OnDone() {
  // The thread that called Finish may not have let go of the lock yet.
  std::unique_lock lock(mutex_);
  lock.unlock();
  api_.outbox.Remove(id_);
}

}  // namespace weir::rpc

#include "coordinator/rpc/watch_stream.h"

#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "common/status.h"
#include "coordinator/api/parse.h"
#include "coordinator/rpc/wire.h"

namespace weir::rpc {
namespace {

class WatchStream final : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>,
                          public loop::Recipient {
 public:
  WatchStream(api::Api& api, const api::Method& method, std::shared_ptr<Unread> unread,
              const grpc::CallbackServerContext& context)
      : api_(api),
        unread_(std::move(unread)),
        peer_(context.peer()),
        key_(KeyOf(context)),
        roles_(method.roles),
        access_(api.Authorize(key_, roles_)) {}

  static WatchStream* Start(const std::shared_ptr<WatchStream>& stream) {
    const std::lock_guard lock(stream->mutex_);
    stream->id_ = stream->api_.outbox.Add(stream);
    stream->access_.ok() ? stream->StartRead(&stream->in_)
                         : stream->Close(stream->access_.status());
    return stream.get();
  }

 private:
  absl::Status Pass(bool last) {
    core::Watch watch{.first = !std::exchange(opened_, true), .last = last};
    WEIR_RETURN_IF_ERROR(api_.Reauthorize(key_, roles_, *access_));
    const Bytes bytes(std::exchange(in_, {}));
    if (bytes.view().size() > kLargeRequestBytes) return TooManyIds();
    WEIR_RETURN_IF_ERROR(api::ParseRequest(bytes.view(), watch.message));
    const v1::WatchRequest& request = watch.message;
    if (std::cmp_greater(std::max(request.ids_size(), request.forget_size()), kMaxJobsPerRequest))
      return TooManyIds();
    if (!watch.first &&
        (request.has_filter() || !request.cursor().empty() || request.only_endings()))
      return Invalid("filter, cursor and only_endings: must be in a stream's first message");
    if (request.has_filter()) {
      roles_ = api::kRead;
      WEIR_RETURN_IF_ERROR(api_.Reauthorize(key_, roles_, *access_));
    }
    constexpr size_t kBytesForAnId = 128;  // So that a round takes no more than it has time for.
    const size_t size =
        kKiB + bytes.view().size() + kBytesForAnId * (request.ids_size() + request.forget_size());
    return api_.inbox.Offer({id_, std::move(watch), {access_->key}}, size);
  }

  static absl::Status TooManyIds() {
    return Invalid("ids: a message takes up to {}, as many to forget, and {} bytes",
                   kMaxJobsPerRequest, kLargeRequestBytes);
  }

  void OnReadDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    const absl::Status status = Pass(/*last=*/!ok);
    if (!status.ok()) return Close(status);
    if (ok) StartRead(&in_);
  }

  void Respond(core::Response&& response) override {
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    if (const absl::Status status = api_.Reauthorize(key_, roles_, *access_); !status.ok())
      return Close(status);
    const std::optional<grpc::Slice> slice =
        unread_->Serialize(peer_, *response, response->ByteSizeLong());
    if (!slice) {
      return Close(absl::UnavailableError("too many responses have not been read; watch again"));
    }
    queue_.emplace_back(&*slice, 1);
    Pump();
  }

  void End(const absl::Status& status) override {
    const std::lock_guard lock(mutex_);
    Close(status);
  }

  void Dismiss() override { End(loop::StoppingError()); }
  void OnCancel() override { End(absl::CancelledError()); }

  void Close(const absl::Status& status) {
    if (ending_) return;
    ending_ = status;
    if (opened_) api_.inbox.Withdraw(id_);
    Pump();
  }

  // One write at a time, and Finish after the last.
  void Pump() {
    if (busy_ || (queue_.empty() && !ending_)) return;
    busy_ = true;
    if (queue_.empty()) return Finish(ToGrpc(*ending_));
    written_ += queue_.front().Length();
    StartWrite(&queue_.front());
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    ok ? queue_.pop_front() : queue_.clear();
    if (!ok) Close(absl::CancelledError());
    if (written_ >= kWatchWindowBytes / 2 && !ending_) {
      api_.inbox.Push({id_, core::Written{std::exchange(written_, 0)}});
    }
    busy_ = false;
    Pump();
  }

  void OnDone() override {
    // The thread that called Finish may not have let go of the lock yet.
    std::unique_lock lock(mutex_);
    lock.unlock();
    api_.outbox.Remove(id_);
  }

  api::Api& api_;
  const std::shared_ptr<Unread> unread_;
  const std::string peer_;
  const std::string key_;
  api::Roles roles_;
  const absl::StatusOr<api::Access> access_;

  std::mutex mutex_;
  core::CallId id_ = 0;
  grpc::ByteBuffer in_;
  bool opened_ = false;
  std::deque<grpc::ByteBuffer> queue_;
  size_t written_ = 0;  // That the core has not been told of.
  bool busy_ = false;
  std::optional<absl::Status> ending_;
};

}  // namespace

grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* StartWatch(
    api::Api& api, const api::Method& method, std::shared_ptr<Unread> unread,
    const grpc::CallbackServerContext& context) {
  return WatchStream::Start(std::make_shared<WatchStream>(api, method, std::move(unread), context));
}

}  // namespace weir::rpc

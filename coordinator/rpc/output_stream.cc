#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "common/status.h"
#include "coordinator/api/parse.h"
#include "coordinator/loop/output_reader.h"
#include "coordinator/rpc/message_stream.h"
#include "coordinator/rpc/pacer.h"

namespace weir::rpc {
namespace {

class OutputStream final : public MessageStream, public std::enable_shared_from_this<OutputStream> {
 public:
  OutputStream(api::Api& api, const api::Method& method, std::shared_ptr<Unread> unread,
               Pacer& pacer, const grpc::CallbackServerContext& context)
      : MessageStream(api, method, std::move(unread), context), pacer_(pacer) {}
  ~OutputStream() override {
    if (reader_) reader_->Close();
  }

 private:
  absl::Status Pass(std::optional<std::string_view> bytes) override {
    v1::ReadOutputRequest request;
    WEIR_RETURN_IF_ERROR(api::ParseRequest(bytes.value_or(""), request));
    const auto write = [weak = weak_from_this()] {
      if (const std::shared_ptr<OutputStream> stream = weak.lock()) {
        const std::lock_guard lock(stream->mutex_);
        stream->WriteNext();
      }
    };
    reader_ = loop::OutputReader::Open(api_.inbox, api_.outbox, std::move(request), {access_->key},
                                       [&pacer = pacer_, write] { pacer.Run(write); });
    WriteNext();
    return absl::OkStatus();
  }

  void OnWritten(size_t /*bytes*/) override { WriteNext(); }

  void WriteNext() {
    const auto next = reader_->Next();
    if (!next) return;
    if (next->ok()) Write(**next);
    if (!next->ok() || (*next)->state() != v1::Job::STATE_UNSPECIFIED) Close(next->status());
  }

  Pacer& pacer_;
  std::shared_ptr<loop::OutputReader> reader_;
};

}  // namespace

std::shared_ptr<MessageStream> NewOutputStream(api::Api& api, const api::Method& method,
                                               std::shared_ptr<Unread> unread, Pacer& pacer,
                                               const grpc::CallbackServerContext& context) {
  return std::make_shared<OutputStream>(api, method, std::move(unread), pacer, context);
}

}  // namespace weir::rpc

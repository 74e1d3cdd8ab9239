#include <utility>

#include "coordinator/rpc/message_stream.h"

namespace weir::rpc {
namespace {

class SubmitStream final : public MessageStream {
 public:
  SubmitStream(api::Api& api, const api::Method& method, std::shared_ptr<Unread> unread,
               const grpc::CallbackServerContext& context)
      : MessageStream(api, method, std::move(unread), context), method_(method) {}

 private:
  absl::Status Pass(std::optional<std::string_view> bytes) override {
    if (bytes) return api_.Offer(method_, {*bytes, *access_}, id_).status();
    Close(absl::OkStatus());
    return absl::OkStatus();
  }

  void OnWritten(size_t /*bytes*/) override { ReadNext(); }
  void GiveUp(const absl::Status& status) override { End(status); }

  const api::Method& method_;
};

}  // namespace

std::shared_ptr<MessageStream> NewSubmitStream(api::Api& api, const api::Method& method,
                                               std::shared_ptr<Unread> unread,
                                               const grpc::CallbackServerContext& context) {
  return std::make_shared<SubmitStream>(api, method, std::move(unread), context);
}

}  // namespace weir::rpc

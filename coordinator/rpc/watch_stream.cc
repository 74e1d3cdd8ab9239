#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "coordinator/api/parse.h"
#include "coordinator/rpc/message_stream.h"

namespace weir::rpc {
namespace {

class WatchStream final : public MessageStream {
 public:
  using MessageStream::MessageStream;

 private:
  absl::Status Pass(std::optional<std::string_view> bytes) override {
    core::Watch watch{.first = !std::exchange(opened_, true), .last = !bytes};
    WEIR_RETURN_IF_ERROR(api::ParseRequest(bytes.value_or(""), watch.message));
    const v1::WatchRequest& request = watch.message;
    if (std::cmp_greater(std::max(request.ids_size(), request.forget_size()), kMaxJobsPerRequest))
      return Invalid("ids: a message takes up to {}, and as many to forget", kMaxJobsPerRequest);
    if (!watch.first &&
        (request.has_filter() || !request.cursor().empty() || request.only_endings()))
      return Invalid("filter, cursor and only_endings: must be in a stream's first message");
    if (request.has_filter()) {
      roles_ = api::kRead;
      WEIR_RETURN_IF_ERROR(Reauthorize());
    }
    constexpr size_t kBytesForAnId = 128;  // So that a round takes no more than it has time for.
    const size_t size = kKiB + bytes.value_or("").size() +
                        kBytesForAnId * (request.ids_size() + request.forget_size());
    core::Caller caller{access_->key, "", request.reads_blobs()};
    WEIR_RETURN_IF_ERROR(api_.inbox.Offer({id_, std::move(watch), std::move(caller)}, size));
    if (bytes) ReadNext();
    return absl::OkStatus();
  }

  void OnWritten(size_t bytes) override {
    written_ += bytes;
    if (written_ >= kWatchWindowBytes / 2)
      api_.inbox.Push({id_, core::Written{std::exchange(written_, 0)}});
  }

  bool opened_ = false;
  size_t written_ = 0;  // That the core has not been told of.
};

}  // namespace

std::shared_ptr<MessageStream> NewWatchStream(api::Api& api, const api::Method& method,
                                              std::shared_ptr<Unread> unread,
                                              const grpc::CallbackServerContext& context) {
  return std::make_shared<WatchStream>(api, method, std::move(unread), context);
}

}  // namespace weir::rpc

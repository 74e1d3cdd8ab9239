#include "coordinator/rpc/blocking_calls.h"

#include <string>
#include <string_view>
#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "coordinator/api/parse.h"
#include "coordinator/rpc/wire.h"
#include "weir/v1/blobs.pb.h"

namespace weir::rpc {
namespace {

class BlockingCall {
 public:
  BlockingCall(api::Api& api, Watchdog& watchdog, const api::Method& method, api::Access access,
               grpc::ServerContext& context, BlockingStream& stream)
      : api_(api),
        watchdog_(watchdog),
        method_(method),
        access_(std::move(access)),
        context_(context),
        stream_(stream) {}

  absl::Status Upload() {
    v1::UploadRequest part;
    WEIR_RETURN_IF_ERROR(ReadFirst(part));
    bool first = true;
    const auto next = [&]() -> absl::StatusOr<std::string_view> {
      if (!std::exchange(first, false)) part.clear_data();
      while (part.data().empty()) {
        WEIR_ASSIGN_OR_RETURN(const bool more, Read(part));
        if (!more) return std::string_view();
      }
      if (part.data().size() > kMaxBlobPartBytes) {
        return Invalid("data: {} bytes is over the limit of {} for one message", part.data().size(),
                       kMaxBlobPartBytes);
      }
      Moved(part.data().size());
      return part.data();
    };
    WEIR_ASSIGN_OR_RETURN(const v1::UploadResponse response,
                          api_.transfers.Upload({access_.key}, part.size(), next));
    return Write(response);
  }

  absl::Status Download() {
    v1::DownloadRequest request;
    WEIR_RETURN_IF_ERROR(ReadFirst(request));
    WEIR_ASSIGN_OR_RETURN(const api::Download download,
                          api_.transfers.StartDownload({access_.key}, request));
    for (v1::DownloadResponse part;;) {
      WEIR_ASSIGN_OR_RETURN(*part.mutable_data(), download.next());
      if (part.data().empty()) return absl::OkStatus();
      WEIR_RETURN_IF_ERROR(Write(part));
      Moved(part.data().size());
    }
  }

  absl::Status Purge() {
    v1::PurgeRequest request;
    WEIR_RETURN_IF_ERROR(ReadFirst(request));
    WEIR_ASSIGN_OR_RETURN(const core::Response response,
                          api_.Purge({.access = access_, .address = AddressOf(api_, context_)}));
    return Write(*response);
  }

 private:
  // Returns false at the end.
  absl::StatusOr<bool> Read(google::protobuf::Message& message) {
    grpc::ByteBuffer buffer;
    if (!watchdog_.Await(context_, patience_, [&] { return stream_.Read(&buffer); })) {
      if (context_.IsCancelled()) return absl::CancelledError();
      return false;
    }
    WEIR_RETURN_IF_ERROR(api_.keys.Reauthorize(key_, method_.roles, access_));
    WEIR_RETURN_IF_ERROR(api::ParseRequest(Bytes(buffer).view(), message));
    return true;
  }

  absl::Status ReadFirst(google::protobuf::Message& message) {
    WEIR_ASSIGN_OR_RETURN(const bool any, Read(message));
    return any ? absl::OkStatus() : Invalid("the call has no request");
  }

  absl::Status Write(const google::protobuf::Message& message) {
    WEIR_RETURN_IF_ERROR(api_.keys.Reauthorize(key_, method_.roles, access_));
    const grpc::Slice slice = SliceOf(message, message.ByteSizeLong());
    const grpc::ByteBuffer buffer(&slice, 1);
    return watchdog_.Await(context_, patience_, [&] { return stream_.Write(buffer); })
               ? absl::OkStatus()
               : absl::CancelledError();
  }

  void Moved(size_t bytes) {
    moved_ += bytes;
    if (moved_ < kMiB) return;
    moved_ = 0;
    patience_ = kPatiencePerMiB;
  }

  api::Api& api_;
  Watchdog& watchdog_;
  const api::Method& method_;
  const api::Access access_;
  grpc::ServerContext& context_;
  BlockingStream& stream_;
  const std::string key_ = KeyOf(context_);
  Duration patience_ = kPatiencePerMiB;
  size_t moved_ = 0;  // Since that was renewed.
};

}  // namespace

absl::Status ServeBlocking(api::Api& api, Watchdog& watchdog, const api::Method& method,
                           grpc::ServerContext& context, BlockingStream& stream) {
  WEIR_ASSIGN_OR_RETURN(api::Access access, api.keys.Authorize(KeyOf(context), method.roles));
  BlockingCall call(api, watchdog, method, std::move(access), context, stream);
  if (method.kind == api::Method::Kind::kUpload) return call.Upload();
  return method.kind == api::Method::Kind::kDownload ? call.Download() : call.Purge();
}

}  // namespace weir::rpc

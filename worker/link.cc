#include "worker/link.h"

#include <type_traits>
#include <utility>

#include "common/client/address_list.h"
#include "common/client/channel.h"
#include "common/limits.h"
#include "common/status.h"
#include "weir/v1/workers.grpc.pb.h"

namespace weir {
namespace {

template <typename Service, typename Request, typename Response>
class GrpcLink final : public Link {
 public:
  GrpcLink(const Endpoint& endpoint, std::optional<v1::PermitSpec> permit, bool large = false)
      : endpoint_(endpoint), large_(large), permit_(std::move(permit)) {
    AddApiKey(endpoint, context_);
  }

  void Connect() override {
    replicas_ = LookUpReplicas(endpoint_);
    stub_ = Service::NewStub(NewChannel(endpoint_, large_, replicas_));
    if constexpr (kHolder) {
      stream_ = stub_->Hold(&context_);
    } else {
      stream_ = stub_->Work(&context_);
    }
  }

  bool Write(v1::WorkRequest request) override {
    if constexpr (kHolder) {
      v1::HoldRequest hold;
      if (permit_ && request.has_hello()) *hold.mutable_permit() = *permit_;
      *hold.mutable_work() = std::move(request);
      return stream_->Write(hold);
    } else {
      return stream_->Write(request);
    }
  }

  bool Read(v1::WorkResponse& response) override {
    if constexpr (kHolder) {
      v1::HoldResponse hold;
      if (!stream_->Read(&hold)) return false;
      response = std::move(*hold.mutable_work());
      return true;
    } else {
      return stream_->Read(&response);
    }
  }

  bool HasChoice() const override { return !replicas_.empty(); }

  void Cancel() override { context_.TryCancel(); }

  absl::Status Finish() override {
    const absl::Status status = FromGrpc(stream_->Finish());
    return absl::IsUnavailable(status) ? UnreachableError(endpoint_, std::string(status.message()))
                                       : status;
  }

 private:
  static constexpr bool kHolder = std::is_same_v<Service, v1::Permits>;

  const Endpoint endpoint_;
  const bool large_;
  const std::optional<v1::PermitSpec> permit_;
  std::string replicas_;
  std::unique_ptr<typename Service::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<Request, Response>> stream_;
};

}  // namespace

std::unique_ptr<Link> Link::ForWorker(const Endpoint& endpoint, bool large) {
  return std::make_unique<GrpcLink<v1::Workers, v1::WorkRequest, v1::WorkResponse>>(
      endpoint, std::nullopt, large);
}

std::unique_ptr<Link> Link::ForHolder(const Endpoint& endpoint,
                                      std::optional<v1::PermitSpec> permit) {
  return std::make_unique<GrpcLink<v1::Permits, v1::HoldRequest, v1::HoldResponse>>(
      endpoint, std::move(permit));
}

absl::Status Leave(const Endpoint& endpoint, const std::string& instance, bool crashed) {
  WEIR_RETURN_IF_ERROR(CheckEndpoint(endpoint));
  v1::LeaveRequest request;
  request.set_instance(instance);
  request.set_crashed(crashed);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kLeaveTimeout);
  AddApiKey(endpoint, context);
  v1::LeaveResponse response;
  const auto channel = NewChannel(endpoint, /*large=*/false, LookUpReplicas(endpoint));
  return FromGrpc(v1::Workers::NewStub(channel)->Leave(&context, request, &response));
}

}  // namespace weir

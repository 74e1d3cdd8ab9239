#include "coordinator/rpc/scaler.h"

#include <grpcpp/grpcpp.h>

#include <mutex>
#include <optional>
#include <thread>

#include "absl/strings/numbers.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/spec.h"
#include "common/status.h"
#include "coordinator/api/demand.h"
#include "coordinator/rpc/wire.h"
#include "externalscaler/externalscaler.grpc.pb.h"

namespace weir::rpc {
namespace {

using namespace std::chrono_literals;
namespace keda = externalscaler;

// However many callers there are, the commit loop is asked no more often than this.
constexpr auto kFreshFor = 500ms;
constexpr const char* kMetric = "weir-usable-slots";

std::string Setting(const keda::ScaledObjectRef& object, const std::string& name) {
  return object.scalermetadata().contains(name) ? object.scalermetadata().at(name) : "";
}

}  // namespace

class Scaler::Service final : public keda::ExternalScaler::Service {
 public:
  explicit Service(api::Api& api) : api_(api) {}

  grpc::Status IsActive(grpc::ServerContext* /*context*/, const keda::ScaledObjectRef* object,
                        keda::IsActiveResponse* response) override {
    const absl::StatusOr<int64_t> slots = UsableSlots(*object);
    response->set_result(slots.value_or(0) > 0);
    return ToGrpc(slots.status());
  }

  grpc::Status StreamIsActive(grpc::ServerContext* context, const keda::ScaledObjectRef* object,
                              grpc::ServerWriter<keda::IsActiveResponse>* writer) override {
    for (std::optional<bool> said; !context->IsCancelled();
         std::this_thread::sleep_for(kFreshFor)) {
      keda::IsActiveResponse now;
      if (grpc::Status status = IsActive(context, object, &now); !status.ok()) return status;
      if (std::exchange(said, now.result()) != now.result()) writer->Write(now);
    }
    return grpc::Status::CANCELLED;
  }

  grpc::Status GetMetricSpec(grpc::ServerContext* /*context*/, const keda::ScaledObjectRef* object,
                             keda::GetMetricSpecResponse* response) override {
    uint32_t slots = 0;
    if (!absl::SimpleAtoi(Setting(*object, "slots"), &slots) || slots < 1 || slots > kMaxSlots) {
      return ToGrpc(Invalid("metadata.slots: give one replica's slots, from 1 to {}", kMaxSlots));
    }
    keda::MetricSpec& spec = *response->add_metricspecs();
    spec.set_metricname(kMetric);
    spec.set_targetsize(slots);
    spec.set_targetsizefloat(slots);
    return grpc::Status::OK;
  }

  grpc::Status GetMetrics(grpc::ServerContext* /*context*/, const keda::GetMetricsRequest* request,
                          keda::GetMetricsResponse* response) override {
    const absl::StatusOr<int64_t> slots = UsableSlots(request->scaledobjectref());
    if (!slots.ok()) return ToGrpc(slots.status());
    keda::MetricValue& value = *response->add_metricvalues();
    value.set_metricname(kMetric);
    value.set_metricvalue(*slots);
    value.set_metricvaluefloat(static_cast<double>(*slots));
    return grpc::Status::OK;
  }

  std::unique_ptr<grpc::Server> server;

 private:
  // An error is never reported as zero, which would take the workers away.
  absl::StatusOr<int64_t> UsableSlots(const keda::ScaledObjectRef& object) {
    const std::string name = Setting(object, "type");
    WEIR_RETURN_IF_ERROR(At("metadata.type", CheckName(name)));
    const std::string app = Setting(object, "app");
    if (!app.empty() && app != "true") return Invalid("metadata.app: give true, or leave it out");
    const std::lock_guard lock(mutex_);
    if (std::chrono::steady_clock::now() >= stale_at_) {
      stats_ = api_.Ask(*api::FindMethod("/weir.v1.Admin/Stats"),
                        {.deadline = std::chrono::system_clock::now() + kStatsTimeout});
      stale_at_ = std::chrono::steady_clock::now() + kFreshFor;
    }
    WEIR_RETURN_IF_ERROR(stats_.status());
    return static_cast<int64_t>(
        demand_.UsableSlots(static_cast<const v1::StatsResponse&>(**stats_), name, app == "true"));
  }

  api::Api& api_;
  api::Demand demand_;
  std::mutex mutex_;
  absl::StatusOr<core::Response> stats_;
  std::chrono::steady_clock::time_point stale_at_;
};

absl::StatusOr<std::unique_ptr<Scaler>> Scaler::Start(const ListenAddress& listen, api::Api& api) {
  std::unique_ptr<Scaler> scaler(new Scaler());
  scaler->service_ = std::make_unique<Service>(api);
  int port = 0;
  scaler->service_->server =
      grpc::ServerBuilder()
          .AddListeningPort(listen.Text(), grpc::InsecureServerCredentials(), &port)
          .SetMaxReceiveMessageSize(kMaxScalerRequestBytes)
          .SetResourceQuota(grpc::ResourceQuota()
                                .Resize(kMaxScalerTransportBytes)
                                .SetMaxThreads(kMaxScalerThreads))
          .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
          .AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000)
          .RegisterService(scaler->service_.get())
          .BuildAndStart();
  if (!scaler->service_->server) {
    return Error(Code::kFailedPrecondition, "--scaler: cannot listen on {}", listen.Text());
  }
  Log(Level::kInfo, "serving KEDA", {{"scaler", listen.WithPort(port)}});
  return scaler;
}

Scaler::~Scaler() {
  if (service_->server) service_->server->Shutdown(std::chrono::system_clock::now());
}

}  // namespace weir::rpc

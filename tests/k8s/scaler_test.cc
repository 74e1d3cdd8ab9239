#include "common/client/channel.h"
#include "externalscaler/externalscaler.grpc.pb.h"
#include "tests/e2e/e2e.h"
#include "tests/harness/raw_call.h"

namespace weir::test {
namespace {

namespace keda = externalscaler;

keda::ScaledObjectRef Object(const std::string& type, const std::string& slots = "2") {
  keda::ScaledObjectRef object;
  (*object.mutable_scalermetadata())["type"] = type;
  (*object.mutable_scalermetadata())["slots"] = slots;
  return object;
}

class Scaler : public testing::Test {
 protected:
  void Start(const std::string& yaml = "", const Words& environment = {}) {
    address = fleet.StartCoordinator(yaml, environment, {"--scaler", "127.0.0.1:0"})
                  .Await("serving KEDA scaler=");
    stub = keda::ExternalScaler::NewStub(NewChannel(address));
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(grpc::Status (keda::ExternalScaler::Stub::*method)(
                                   grpc::ClientContext*, const Request&, Response*),
                               const Request& request) {
    grpc::ClientContext context;
    Response response;
    const grpc::Status status = (*stub.*method)(&context, request, &response);
    if (!status.ok()) return FromGrpc(status);
    return response;
  }

  int64_t Slots(const std::string& type, const std::string& app = "") {
    keda::GetMetricsRequest request;
    *request.mutable_scaledobjectref() = Object(type);
    (*request.mutable_scaledobjectref()->mutable_scalermetadata())["app"] = app;
    const keda::MetricValue value = Must(Ask(&Stub::GetMetrics, request)).metricvalues().at(0);
    EXPECT_EQ(value.metricvaluefloat(), value.metricvalue());
    return value.metricvalue();
  }

  using Stub = keda::ExternalScaler::Stub;
  Fleet fleet;
  std::string address;
  std::unique_ptr<Stub> stub;
};

TEST_F(Scaler, ABacklogAsksOnlyForWhatItsPoolAllows) {
  Start("{pools: {gpu: 3}, types: {embed: {pools: [gpu], on_duplicate: allow}}}");
  Must(fleet.client().Submit(std::vector(100'000, RawJob("embed", ""))));
  ASSERT_EQ(fleet.Type("embed").queued(), 100'000);
  EXPECT_EQ(Slots("embed"), 3);
  EXPECT_EQ(Slots("other"), 0);

  fleet.StartWorker("embed", {"sleep", "infinity"}, {"--slots", "2"});
  Eventually("two jobs run", [&] { return fleet.Type("embed").running() == 2; });
  Must(fleet.client().SetPool("gpu", 7));
  Eventually("it follows the limit", [&] { return Slots("embed") == 7; });
}

TEST_F(Scaler, GoesFromZeroAndBack) {
  Start();
  grpc::ClientContext context;
  const auto stream = stub->StreamIsActive(&context, Object("t"));
  const auto next = [&] {
    keda::IsActiveResponse pushed;
    EXPECT_TRUE(stream->Read(&pushed));
    EXPECT_EQ(Must(Ask(&Stub::IsActive, Object("t"))).result(), pushed.result());
    return pushed.result();
  };
  EXPECT_FALSE(next());

  fleet.Submit("t", "a");
  EXPECT_TRUE(next());
  EXPECT_EQ(Slots("t"), 1);

  fleet.StartWorker("t", {"true"});
  EXPECT_FALSE(next());
  EXPECT_EQ(Slots("t"), 0);

  fleet.coordinator().Signal(SIGTERM);
  EXPECT_EQ(fleet.coordinator().Wait(), 0) << "an open stream must not hold up a stop";
}

TEST_F(Scaler, AnAppIsWokenForATypeThatMayBeItsOwn) {
  Start();
  fleet.Submit("child", "a");
  EXPECT_EQ(Slots("parent"), 0);
  EXPECT_EQ(Slots("parent", "true"), 1);
}

TEST_F(Scaler, TheTargetIsOneReplicasSlots) {
  Start();
  const keda::MetricSpec spec = Must(Ask(&Stub::GetMetricSpec, Object("t", "8"))).metricspecs(0);
  EXPECT_EQ(spec.targetsize(), 8);
  EXPECT_EQ(spec.targetsizefloat(), 8);

  for (const char* slots : {"", "0", "many", "10001"}) {
    EXPECT_THAT(Ask(&Stub::GetMetricSpec, Object("t", slots)).status().ToString(),
                HasSubstr("INVALID_ARGUMENT: metadata.slots"));
  }
  EXPECT_THAT(Ask(&Stub::IsActive, Object("")).status().ToString(),
              HasSubstr("INVALID_ARGUMENT: metadata.type"));
}

TEST_F(Scaler, NeedsNoKeyAndServesNothingElse) {
  Start("", {"WEIR_API_KEYS=admin:0123456789abcdef0123456789abcdef"});
  EXPECT_EQ(Slots("t"), 0);
  EXPECT_TRUE(absl::IsUnimplemented(RawCall(address, "/weir.v1.Admin/Stats", "")));
  EXPECT_THAT(fleet.Weir({"coordinator", "--data", fleet.Path("second"), "--listen", "127.0.0.1:0",
                          "--http", "127.0.0.1:0", "--scaler", address}),
              FailsWith("--scaler: cannot listen"));
}

}  // namespace
}  // namespace weir::test

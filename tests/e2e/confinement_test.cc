// Tenant a makes the same calls of two coordinators. One has jobs of tenant b, and the other has
// nothing under their ids. The answers must be the same, and b's jobs must stay as they were.
#include <google/protobuf/dynamic_message.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "common/proto_json.h"
#include "tests/e2e/curl.h"
#include "tests/e2e/e2e.h"
#include "tests/e2e/methods.h"
#include "tests/harness/raw_call.h"

namespace weir::test {
namespace {

constexpr const char* kConfig = R"(
lease: 10m
pools: {gpu: 10, hosts: {limit: 1, per_key: true}}
tenants: {a: {own_workers: [own]}, b: {own_workers: [own]}}
types:
  cached: {dedup_by_tenant: true, cache_for: 1h}
  replaced: {dedup_by_tenant: true, on_duplicate: replace}
  cooled: {dedup_by_tenant: true, cooldown: 1h}
  own: {dedup_by_tenant: true, pools: [gpu]}
  swept: {retention: 1ms}
)";

// b's jobs are: 1 succeeded, 2 failed, 3 waiting for its child 4, 5 and 6 queued, 7 running with
// the token 4, and 8 of a type that only b has used. Its holder has the token 5.
constexpr uint64_t kJobsOfB = 8;

// By method. The first of each would show an operator something of b's, or change it.
const std::map<std::string, Words> kProbes = {
    {"Submit",
     {R"({"jobs": [{"type": "own", "after": [7]}]})",
      R"({"jobs": [{"type": "own", "after": [2]}]})",
      R"({"jobs": [{"type": "cached", "key": "k", "raw": "", "version": "v"}]})",
      R"({"jobs": [{"type": "replaced", "key": "k", "version": "v"}]})",
      R"({"jobs": [{"type": "replaced", "key": "k", "version": "v2", "priority": 9}]})",
      R"({"jobs": [{"type": "cooled", "key": "k"}]})",
      R"({"jobs": [{"type": "own", "key": "running", "delay": "3600s"}]})",
      R"({"jobs": [{"type": "replaced", "key": "k", "tenant": "b"}]})",
      R"({"jobs": [{"type": "secret", "key": "k"}]})",
      R"({"jobs": [{"type": "cached", "parent": 3, "confinement": {"tenants": ["b"]}}]})"}},
    {"Call",
     {R"({"job": {"type": "own", "after": [2]}})",
      R"({"job": {"type": "cached", "key": "k", "tenant": "b"}})"}},
    {"Wait", {R"({"id": 1})", R"({"id": 7})"}},
    {"Get", {R"({"id": 1})", R"({"id": 2})", R"({"id": 4})", R"({"id": 7})"}},
    {"List",
     {R"({"filter": {"tenant": "b"}})", "{}", R"({"filter": {"tenant": ""}})",
      R"({"filter": {"parent": 3}})", R"({"filter": {"type": "cached", "key": "k"}})",
      R"({"filter": {"text": "run"}})", R"({"filter": {"state": "FAILED"}})",
      R"({"filter": {"max_id": 8}, "page_size": 1})"}},
    {"Count",
     {R"({"filter": {"tenant": "b"}})", "{}", R"({"filter": {"type": "own"}})",
      R"({"filter": {"parent": 3}})", R"({"filter": {"unfinished": true}})",
      R"({"filter": {"state": "RUNNING"}})"}},
    {"Watch",
     {R"({"ids": [1]})", R"({"ids": [7]})", R"({"filter": {"max_id": 8}, "cursor": "0.0.0"})",
      R"({"filter": {"tenant": "b"}, "cursor": "0.0.0"})"}},
    {"Cancel",
     {R"({"id": 5})", R"({"id": 7, "force": true})", R"({"id": 1})", R"({"filter": {"max_id": 8}})",
      R"({"filter": {"tenant": "b"}})", R"({"filter": {"parent": 3}})"}},
    {"Retry",
     {R"({"id": 2})", R"({"id": 1})", R"({"filter": {}})", R"({"filter": {"tenant": "b"}})"}},
    {"Explain", {R"({"id": 7})", R"({"id": 3})"}},
    {"ListKeys",
     {R"({"type": "cached", "tenant": "b"})", R"({"type": "cached"})", R"({"type": "replaced"})",
      R"({"type": "secret"})"}},
    {"ListOutcomes", {R"({"id": 3, "summary": true})", R"({"id": 3})"}},
    {"GetLog", {R"({"id": 1})", R"({"id": 7})"}},
    {"GetFeatures", {"{}"}},
    {"Work",
     {R"({"hello": {"instance": "a1", "slots": 1, "types": ["secret"]}})",
      R"({"hello": {"instance": "a2", "slots": 1, "types": ["own"], "held": [4]}, "draining": true,
          "acks": [{"token": 4, "ending": "SUCCEEDED"}], "reports": [{"token": 4, "log": {"text": "x\n"}}]})"}},
    {"Leave",
     {R"({"instance": "worker-of-b", "crashed": true})", R"({"instance": "holder-of-b"})"}},
    {"Save", {R"({"instance": "worker-of-b", "token": 4, "number": 1, "checkpoint": "eA=="})"}},
    {"Hold",
     {R"({"work": {"hello": {"instance": "a3"}}, "permit": {"pools": ["hosts:b.example"], "tenant": "b", "within": [5]}})"}},
    {"ExplainHold", {R"({"instance": "waiter-of-b"})"}},
    {"Stats", {"{}"}},
    {"GetPool", {R"({"name": "gpu"})", R"({"name": "hosts"})"}},
    {"GetHistory", {"{}", R"({"pool": "gpu"})"}},
    {"GetCoordinator", {"{}"}},
    {"SetPool", {R"({"name": "gpu", "limit": 1})"}},
    {"ResetPool", {R"({"name": "gpu"})"}},
    {"SetPaused", {R"({"type": "own", "paused": true})", R"({"pool": "gpu", "paused": true})"}},
    {"Release", {R"({"token": 5, "force": true})", R"({"token": 4, "force": true})"}},
    {"SetSchedule",
     {R"({"name": "nightly", "config": {"cron": "0 0 29 2 *", "job": {"type": "cached", "tenant": "b"}}})"}},
    {"ListSchedules", {"{}"}},
    {"ControlSchedule",
     {R"({"name": "nightly", "action": "PAUSE"})", R"({"name": "nightly", "action": "RUN"})",
      R"({"name": "nightly", "action": "REMOVE"})"}},
    {"ListAudit", {R"({"text": "nightly"})", "{}"}},
    {"Backup", {"{}"}},
};

std::string KeyOf(const std::string& name) { return "the-secret-key-of-" + name; }

template <typename Message>
Message Parsed(const std::string& json) {
  Message message;
  EXPECT_EQ(FromJson(json, message), absl::OkStatus());
  return message;
}

// A stream of a worker or a holder, which stays open.
template <typename Request, typename Response>
struct Stream {
  void Send(const std::string& json) { ASSERT_TRUE(stream->Write(Parsed<Request>(json))); }
  // Reads until a response has this.
  void Await(const std::string& text) {
    Response response;
    while (ToPayload(response).find(text) == std::string::npos)
      ASSERT_TRUE(stream->Read(&response));
  }

  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReaderWriter<Request, Response>> stream;
};

class World {
 public:
  explicit World(bool has_b) {
    fleet_.StartCoordinator(kConfig,
                            {fmt::format("WEIR_API_KEYS=admin:{}:name=operator "
                                         "admin:{}:name=a:tenants=a admin:{}:name=b:tenants=b",
                                         KeyOf("operator"), KeyOf("a"), KeyOf("b"))});
    has_b ? AddJobsOfB() : UseUpTheirIds();
  }

  // The answer, without what differs from one coordinator to the next anyway.
  std::string Ask(const std::string& who, const Method& method, const std::string& json,
                  bool http) {
    const std::string answer = http ? OverHttp(who, method, json) : OverGrpc(who, method, json);
    static const std::regex varying(
        R"re("(\w+_at|at|start|start_token|cursor|piece|size_bytes|free_bytes|held_for|oldest_wait)": ?"[^"]*")re");
    return std::regex_replace(answer, varying, "\"$1\"");
  }

  std::string StateOfB() const {
    const Client client = As("operator");
    std::string state;
    for (uint64_t id = 1; id <= kJobsOfB; ++id) {
      state += ToJson(Must(client.Get(id))) + ToJson(Must(client.GetLog(id, 0))) + "\n";
    }
    for (const v1::Schedule& each : Must(client.ListSchedules())) state += ToJson(each) + "\n";
    for (const v1::WorkerStats& each : Must(client.Stats()).workers()) {
      if (each.name() == "b") state += ToJson(each) + "\n";
    }
    return state;
  }

  // What a job of a's is told of children that reach for b's.
  std::string OutcomesOfChildren() {
    const uint64_t id = Must(As("a").Submit(RawJob("own", "parent"))).id();
    Stream<v1::WorkRequest, v1::WorkResponse> worker;
    worker.context.AddMetadata("x-api-key", KeyOf("a"));
    worker.stream = v1::Workers::NewStub(NewChannel(fleet_.address()))->Work(&worker.context);
    worker.Send(
        R"({"hello": {"instance": "a4", "slots": 1, "types": ["own"], "waiting_types": ["own"]}})");
    const auto next = [&] {
      v1::WorkResponse response;
      while (response.grants().empty() && worker.stream->Read(&response)) continue;
      EXPECT_EQ(response.grants().at(0).job_id(), id);
      return response.grants().at(0);
    };
    worker.Send(fmt::format(
        R"({{"acks": [{{"token": {}, "ending": "WAITING", "wait": {{"timeout": "0.05s", "jobs": {}}}}}]}})",
        next().token(),
        R"([{"type": "cached", "key": "k"}, {"type": "cached", "key": "k", "tenant": "b"}, {"type": "replaced", "key": "k"},
            {"type": "own", "after": [1]}, {"type": "secret", "key": "k"}])"));
    return ToJson(next().outcomes());
  }

 private:
  Client As(const std::string& who) const {
    Endpoint endpoint(fleet_.address());
    endpoint.api_key = KeyOf(who);
    return Client(endpoint);
  }

  void AddJobsOfB() {
    const auto submit = [&](const std::string& json) {
      auto job = Parsed<v1::JobSpec>(json);
      job.set_tenant("b");
      Must(As("operator").Submit(job));
    };
    const auto channel = NewChannel(fleet_.address());
    worker_.context.AddMetadata("x-api-key", KeyOf("operator"));
    worker_.stream = v1::Workers::NewStub(channel)->Work(&worker_.context);
    worker_.Send(
        R"({"hello": {"instance": "shared", "slots": 1, "types": ["cached"], "waiting_types": ["cached"]}})");
    int token = 0;
    for (
        const auto& [key, ack] : std::vector<std::pair<std::string, std::string>>{
            {"k", R"("ending": "SUCCEEDED", "result": "eA==", "log": {"text": "secret\n"})"},
            {"failed", R"("ending": "REJECTED", "error": "secret")"},
            {"parent",
             R"("ending": "WAITING", "wait": {"jobs": [{"type": "replaced", "key": "child"}]})"}}) {
      submit(fmt::format(R"({{"type": "cached", "key": "{}", "raw": "", "version": "v"}})", key));
      worker_.Await("grants");
      worker_.Send(fmt::format(R"({{"acks": [{{"token": {}, {}}}], "draining": {}}})", ++token, ack,
                               key == "parent"));
      worker_.Await("confirmed");
    }
    submit(R"({"type": "replaced", "key": "k", "version": "v"})");
    submit(R"({"type": "cooled", "key": "k"})");
    submit(R"({"type": "own", "key": "running"})");
    submit(R"({"type": "secret", "key": "k"})");
    own_.context.AddMetadata("x-api-key", KeyOf("b"));
    own_.stream = v1::Workers::NewStub(channel)->Work(&own_.context);
    own_.Send(
        R"({"hello": {"instance": "worker-of-b", "name": "b", "slots": 1, "types": ["own"]}})");
    own_.Await("grants");
    for (const std::string instance : {"holder-of-b", "waiter-of-b"}) {
      auto& holder = holders_.emplace_back();
      holder.context.AddMetadata("x-api-key", KeyOf("b"));
      holder.stream = v1::Permits::NewStub(channel)->Hold(&holder.context);
      holder.Send(
          R"({"permit": {"pools": ["hosts:b.example"]}, "work": {"hello": {"name": "b", "instance": ")" +
          instance + "\"}}}");
      holder.Await(holders_.size() == 1 ? "grants" : "lease");
    }
    Must(As("b").SetSchedule(
        "nightly",
        Parsed<v1::ScheduleConfig>(R"({"cron": "0 0 29 2 *", "job": {"type": "cached"}})")));
  }

  void UseUpTheirIds() const {
    const Client client = As("operator");
    for (uint64_t id = 1; id <= kJobsOfB; ++id) {
      Must(client.Submit(RawJob("swept", std::to_string(id))));
      Must(client.Cancel(id));
    }
    Eventually("they are swept", [&] { return Must(client.Count({})).count() == 0; });
  }

  std::string OverHttp(const std::string& who, const Method& method,
                       const std::string& json) const {
    const Reply reply =
        Post(fleet_.url() + PathOf(method), json, {"--header", "X-API-Key: " + KeyOf(who)});
    return fmt::format("{} {}", reply.status, nlohmann::json::parse(reply.body).dump());
  }

  std::string OverGrpc(const std::string& who, const Method& method,
                       const std::string& json) const {
    std::string bytes;
    const absl::Status status =
        RawCall(fleet_.address(), PathOf(method), Must(JsonToBytes(json, *method.input_type())),
                {{"x-api-key", KeyOf(who)}}, &bytes);
    if (!status.ok()) return status.ToString();
    const std::unique_ptr<google::protobuf::Message> response(
        google::protobuf::MessageFactory::generated_factory()
            ->GetPrototype(method.output_type())
            ->New());
    EXPECT_TRUE(response->ParseFromString(bytes));
    return nlohmann::json::parse(ToJson(*response)).dump();
  }

  Fleet fleet_;
  Stream<v1::WorkRequest, v1::WorkResponse> worker_;
  Stream<v1::WorkRequest, v1::WorkResponse> own_;
  std::list<Stream<v1::HoldRequest, v1::HoldResponse>> holders_;
};

class Confinement : public testing::TestWithParam<bool> {
 protected:
  World with_b{true};
  World without_b{false};
};

TEST_P(Confinement, NoMethodShowsOrChangesAnotherTenantsJobs) {
  const bool http = GetParam();
  const std::string before = with_b.StateOfB();
  for (const Method* method : AllMethods()) {
    ASSERT_TRUE(kProbes.contains(method->name())) << "add probes for " << method->name();
    if (http && kOnlyGrpc.contains(method->name())) continue;
    for (const std::string& probe : kProbes.at(method->name())) {
      SCOPED_TRACE(method->name() + " " + probe);
      EXPECT_EQ(with_b.Ask("a", *method, probe, http), without_b.Ask("a", *method, probe, http));
      ASSERT_EQ(with_b.StateOfB(), before);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Confinement, testing::Bool(),
                         [](const auto& http) { return http.param ? "Http" : "Grpc"; });

TEST_F(Confinement, NorDoChildren) {
  const std::string before = with_b.StateOfB();
  EXPECT_EQ(with_b.OutcomesOfChildren(), without_b.OutcomesOfChildren());
  EXPECT_EQ(with_b.StateOfB(), before);
}

// Otherwise the probes would prove nothing.
TEST(ConfinementProbes, ReachTheJobsForAnOperator) {
  // These are about no job, or they are refused to a tenant whatever it asks.
  const std::set<std::string> about_none = {
      "GetFeatures", "GetCoordinator", "GetHistory", "ResetPool",
      "SetPaused",   "SetPool",        "Backup",     "Work"};
  for (const Method* method : AllMethods()) {
    if (about_none.contains(method->name())) continue;
    World with_b(true);
    World without_b(false);
    const std::string& probe = kProbes.at(method->name()).front();
    const std::string before = with_b.StateOfB();
    const bool shows = with_b.Ask("operator", *method, probe, false) !=
                       without_b.Ask("operator", *method, probe, false);
    EXPECT_TRUE(shows || with_b.StateOfB() != before) << method->name();
  }
}

}  // namespace
}  // namespace weir::test

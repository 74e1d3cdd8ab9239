// Tenant a makes the same calls of two coordinators. One has jobs of tenant b, and the other has
// nothing under their ids. The answers must be the same, and b's jobs must stay as they were.
#include <functional>
#include <nlohmann/json.hpp>
#include <regex>

#include "absl/strings/str_replace.h"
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
// the token 4, and 8 of a type that only b has used, with the payload BLOB. Its holder has the
// token 5.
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
    {"SubmitStream",
     {R"({"requests": [{"request_id": "of-b", "jobs": [{"type": "own", "after": [7]}]}]})",
      R"({"requests": [{"request_id": "of-b", "jobs": [{"type": "cooled", "key": "k"}]}]})"}},
    {"Declare",
     {R"({"types": {"secret": {"max_attempts": 1}}})", R"({"types": {"secret": {}}})",
      R"({"pools": {"gpu": {"limit": 1}}})"}},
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
    {"SendSignal",
     {R"({"id": 7, "name": "go"})", R"({"id": 1, "name": "go"})",
      R"({"type": "own", "key": "running", "name": "go"})",
      R"({"type": "own", "key": "running", "tenant": "b", "name": "go"})"}},
    {"ReadOutput", {R"({"id": 1})", R"({"id": 7})"}},
    {"GetOutputUrl", {R"({"id": 1})", R"({"id": 7})"}},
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
    {"StepDown", {"{}"}},
    {"Backup", {"{}"}},
    {"Purge", {"{}"}},
    {"Delete",
     {R"({"id": 2})", R"({"id": 7})", R"({"filter": {"max_id": 8}})",
      R"({"filter": {"tenant": "b"}})", R"({"filter": {"type": "cached", "key": "k"}})"}},
    {"Upload", {R"({"size": 1, "data": "eA=="})"}},
    {"Download", {R"({"job_id": 8, "id": "BLOB"})"}},
};

std::string SecretOf(const std::string& name) { return "the-secret-key-of-" + name; }

template <typename Message>
Message Parsed(const std::string& json) {
  Message message;
  EXPECT_EQ(FromJson(json, message), absl::OkStatus());
  return message;
}

// A stream of a worker or a holder, which stays open.
template <typename Request, typename Response>
class Stream {
 public:
  // `open` makes the call, for a context.
  Stream(const std::string& who, const auto& open, const std::string& hello) {
    context_.AddMetadata("x-api-key", SecretOf(who));
    context_.set_deadline(std::chrono::system_clock::now() + kPatience);
    stream_ = open(&context_);
    Send(hello);
    Await("lease");
    const std::string heartbeat = R"({"heartbeat": {"heard": 1}})";
    Send(std::is_same_v<Request, v1::HoldRequest> ? R"({"work": )" + heartbeat + "}" : heartbeat);
  }

  void Send(const std::string& json) { stream_->Write(Parsed<Request>(json)); }
  // Reads until a response has this field.
  Response Await(const std::string& field) {
    Response response;
    while (ToPayload(response).find(field) == std::string::npos) {
      if (!stream_->Read(&response)) throw std::runtime_error(stream_->Finish().error_message());
    }
    return response;
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<Request, Response>> stream_;
};

using WorkStream = Stream<v1::WorkRequest, v1::WorkResponse>;

class World {
 public:
  explicit World(bool has_b) {
    fleet_.StartCoordinator(kConfig,
                            {fmt::format("WEIR_API_KEYS=admin:{}:name=operator "
                                         "admin:{}:name=a:tenants=a admin:{}:name=b:tenants=b",
                                         SecretOf("operator"), SecretOf("a"), SecretOf("b"))});
    has_b ? AddJobsOfB() : UseUpTheirIds();
  }

  // The answer, without what differs from one coordinator to the next anyway.
  std::string Ask(const std::string& who, const Method& method, const std::string& probe,
                  bool http) {
    const std::string json = absl::StrReplaceAll(probe, {{"BLOB", blob_.id()}});
    const std::string answer = http ? OverHttp(who, method, json) : OverGrpc(who, method, json);
    static const std::regex varying(
        R"re("(\w+_at|at|start|start_token|cursor|piece|size_bytes|free_bytes|held_for|oldest_wait|public_url)": ?"[^"]*")re");
    return std::regex_replace(answer, varying, "\"$1\"");
  }

  std::string StateOfB() const {
    const Client client = As("operator");
    std::string state;
    for (uint64_t id = 1; id <= kJobsOfB; ++id) {
      state += ToJson(Must(client.Get(id))) + ToJson(Must(client.GetLog(id, 0))) + "\n";
    }
    for (const v1::Schedule& each : Must(client.ListSchedules())) state += ToJson(each) + "\n";
    const v1::StatsResponse stats = Must(client.Stats());
    for (const v1::WorkerStats& each : stats.workers()) {
      if (each.name() == "b") state += ToJson(each) + "\n";
    }
    return state;
  }

  // What a job of a's is told of children that reach for b's.
  std::string OutcomesOfChildren() {
    Must(As("a").Submit(RawJob("own", "parent")));
    WorkStream& worker =
        Work("a", R"("instance": "a4", "types": ["own"], "waiting_types": ["own"])");
    const auto next = [&] { return worker.Await("grants").grants(0); };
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
    endpoint.api_key = SecretOf(who);
    return Client(endpoint);
  }

  WorkStream& Work(const std::string& who, const std::string& hello) {
    const auto stub = v1::Workers::NewStub(NewChannel(fleet_.address()));
    return workers_.emplace_back(
        who, [&](auto* context) { return stub->Work(context); },
        R"({"hello": {"slots": 1, )" + hello + "}}");
  }

  void AddJobsOfB() {
    const auto submit = [&](const std::string& json) {
      auto job = Parsed<v1::JobSpec>(json);
      job.set_tenant("b");
      Must(As("operator").Submit(job));
    };
    WorkStream& worker = Work(
        "operator", R"("instance": "shared", "types": ["cached"], "waiting_types": ["cached"])");
    int token = 0;
    for (
        const auto& [key, ack] : std::vector<std::pair<std::string, std::string>>{
            {"k", R"("ending": "SUCCEEDED", "result": "eA==", "log": {"text": "secret\n"})"},
            {"failed", R"("ending": "REJECTED", "error": "secret")"},
            {"parent",
             R"("ending": "WAITING", "wait": {"jobs": [{"type": "replaced", "key": "child"}]})"}}) {
      submit(fmt::format(R"({{"type": "cached", "key": "{}", "raw": "", "version": "v"}})", key));
      worker.Await("grants");
      worker.Send(fmt::format(R"({{"acks": [{{"token": {}, {}}}], "draining": {}}})", ++token, ack,
                              key == "parent"));
      worker.Await("confirmed");
    }
    submit(R"({"type": "replaced", "key": "k", "version": "v"})");
    Must(As("b").Submit({Parsed<v1::JobSpec>(R"({"type": "cooled", "key": "k"})")}, 0s, "of-b"));
    submit(R"({"type": "own", "key": "running"})");
    blob_ = Must(As("operator").Upload("secret"));
    submit(R"({"type": "secret", "key": "k", "blob": )" + ToJson(blob_) + "}");
    Work("b", R"("instance": "worker-of-b", "name": "b", "types": ["own"])").Await("grants");
    const auto permits = v1::Permits::NewStub(NewChannel(fleet_.address()));
    for (const std::string instance : {"holder-of-b", "waiter-of-b"}) {
      auto& holder = holders_.emplace_back(
          "b", [&](auto* context) { return permits->Hold(context); },
          R"({"permit": {"pools": ["hosts:b.example"]}, "work": {"hello": {"name": "b", "instance": ")" +
              instance + "\"}}}");
      if (holders_.size() == 1) holder.Await("grants");
    }
    Must(As("b").SetSchedule(
        "nightly",
        Parsed<v1::ScheduleConfig>(R"({"cron": "0 0 29 2 *", "job": {"type": "cached"}})")));
  }

  void UseUpTheirIds() const {
    const Client client = As("operator");
    // Holders take ids too.
    for (uint64_t id = 1; id <= kJobsOfB + 2; ++id) {
      Must(client.Submit(RawJob("swept", std::to_string(id))));
      Must(client.Cancel(id));
    }
    Eventually("they are swept", [&] { return Must(client.Count({})).count() == 0; });
  }

  std::string OverHttp(const std::string& who, const Method& method,
                       const std::string& json) const {
    const Reply reply =
        Post(fleet_.url() + PathOf(method), json, {"--header", "X-API-Key: " + SecretOf(who)});
    return fmt::format("{} {}", reply.status, nlohmann::json::parse(reply.body).dump(1));
  }

  std::string OverGrpc(const std::string& who, const Method& method,
                       const std::string& json) const {
    std::string answer;
    const std::unique_ptr<google::protobuf::Message> responses(
        google::protobuf::MessageFactory::generated_factory()
            ->GetPrototype(method.output_type())
            ->New());
    std::function<bool(const std::string&)> enough = [&](const std::string& bytes) {
      EXPECT_TRUE(responses->MergeFromString(bytes));
      answer = nlohmann::json::parse(ToPayload(*responses)).dump(1);
      const auto has = [&](const char* text) { return answer.find(text) != std::string::npos; };
      // A worker's first lease, the answer to its hello and that to its acks may each come alone.
      return !has("\"lease\": {") || has("confirmed") || has("grants");
    };
    if (method.name() == "Upload") enough = nullptr;  // It is answered only once it has ended.
    const absl::Status status =
        RawCall(fleet_.address(), PathOf(method), Must(JsonToBytes(json, *method.input_type())),
                {{"x-api-key", SecretOf(who)}}, enough);
    return status.ok() ? answer : status.ToString();
  }

  Fleet fleet_;
  v1::Blob blob_;
  std::list<WorkStream> workers_;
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
  // These are about no job, or their streams would wait for a grant.
  const std::set<std::string> about_none = {
      "GetFeatures", "GetCoordinator", "GetHistory", "ResetPool", "SetPaused", "SetPool", "Backup",
      "Work",        "Hold",           "Declare",    "StepDown",  "Purge",     "Upload"};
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

// Input at and past each limit, and clients that don't read, against a coordinator with little
// memory.
#include <sys/resource.h>

#include <deque>

#include "absl/cleanup/cleanup.h"
#include "common/host_memory.h"
#include "common/limits.h"
#include "common/status.h"
#include "tests/e2e/e2e.h"
#include "tests/faults/open_calls.h"
#include "tests/harness/proxy.h"
#include "tests/harness/raw_call.h"
#include "weir/v1/workers.grpc.pb.h"

namespace weir::test {
namespace {

v1::WorkRequest Hello(const std::string& instance, uint32_t slots) {
  v1::WorkRequest request;
  request.mutable_hello()->set_instance(instance);
  request.mutable_hello()->set_slots(slots);
  request.mutable_hello()->add_types("t");
  return request;
}

class Bounds : public EndToEnd {
 protected:
  void Start([[maybe_unused]] rlim_t memory = 1280 * kMiB) {
    [[maybe_unused]] const pid_t pid = fleet.StartCoordinator("lease: 1h").pid();
#ifndef __SANITIZE_ADDRESS__  // Which maps terabytes.
    const rlimit cap = {memory, memory};
    ASSERT_EQ(prlimit(pid, RLIMIT_DATA, &cap, nullptr), 0);
#endif
  }

  void TearDown() override {
    if (IsSkipped()) return;
    EXPECT_TRUE(fleet.client().Stats().ok()) << fleet.coordinator().err().substr(0, 2000);
  }

  // Through a plain stub, because the client would refuse it first.
  std::string ErrorOf(const std::function<void(v1::JobSpec&)>& change) {
    v1::SubmitRequest request;
    change(*request.add_jobs() = RawJob("t", ""));
    grpc::ClientContext context;
    v1::SubmitResponse response;
    const grpc::Status status =
        v1::Jobs::NewStub(NewChannel(fleet.address()))->Submit(&context, request, &response);
    return status.ok() ? response.answers(0).error() : status.error_message();
  }

  std::string ErrorOf(const std::string& path, const std::string& bytes) {
    return MessageOf(RawCall(fleet.address(), "/weir.v1." + path, bytes));
  }
};
using BoundsSoak = Bounds;

TEST_F(Bounds, AJobAtEachLimitIsTakenAndOnePastItIsRefused) {
  Start();
  struct Limit {
    size_t most;
    const char* field;
    std::function<void(v1::JobSpec&, size_t)> set;
  };
  const auto text = [](std::string* (v1::JobSpec::*field)()) {
    return [=](v1::JobSpec& job, size_t size) { (job.*field)()->assign(size, 'x'); };
  };
  const auto nest = [](v1::JobSpec& job, size_t depth) {
    job.set_json(std::string(depth, '[') + std::string(depth, ']'));
  };
  const auto claim = [](v1::JobSpec& job, size_t count) {
    for (const std::string& name : Names("host:", static_cast<int>(count))) job.add_pools(name);
  };
  for (const Limit& limit :
       std::vector<Limit>{{kMaxPayloadBytes, "payload", text(&v1::JobSpec::mutable_raw)},
                          {kMaxKeyBytes, "key", text(&v1::JobSpec::mutable_key)},
                          {kMaxKeyBytes, "version", text(&v1::JobSpec::mutable_version)},
                          {kMaxKeyBytes, "cooldown_key", text(&v1::JobSpec::mutable_cooldown_key)},
                          {kMaxNameBytes, "type", text(&v1::JobSpec::mutable_type)},
                          {kMaxNameBytes, "tenant", text(&v1::JobSpec::mutable_tenant)},
                          {kMaxJsonDepth, "payload", nest},
                          {kMaxClaims, "pools", claim}}) {
    EXPECT_EQ(ErrorOf([&](v1::JobSpec& job) { limit.set(job, limit.most); }), "") << limit.field;
    for (const size_t size : {limit.most + 1, limit.most * 50}) {
      EXPECT_THAT(
          ErrorOf([&](v1::JobSpec& job) { limit.set(job, size); }),
          testing::AllOf(testing::StartsWith(limit.field), HasSubstr(std::to_string(limit.most))));
    }
  }
}

TEST_F(Bounds, RequestsThatWouldSwellInMemoryAreRefusedUnparsed) {
  Start();
  const auto repeat = [](const std::string& bytes, size_t times) {
    std::string all;
    for (all = bytes; all.size() < bytes.size() * times;) all += all;
    return all.substr(0, bytes.size() * times);
  };
  const std::string empty_job("\x0a\x00", 2);
  EXPECT_EQ(ErrorOf("Jobs/Submit", repeat(empty_job, kMaxJobsPerRequest)), "");
  EXPECT_EQ(ErrorOf("Jobs/Submit", repeat(empty_job, kMaxJobsPerRequest + 1)),
            "jobs: 10001 is over the limit of 10000 in a request");
  EXPECT_THAT(ErrorOf("Jobs/Submit", repeat(empty_job, kMaxRequestBytes / 2)),
              HasSubstr("limit of 400000 fields"));
  EXPECT_THAT(ErrorOf("Workers/Work", repeat(std::string("\x1a\x00", 2), kMaxRequestBytes / 2)),
              HasSubstr("limit of 400000 fields"));
  // Unknown fields hide nothing after them: a number, 8 bytes, text, 4 bytes and nested groups.
  for (const char* unknown : {"x\x81\x01", "y12345678", "z\x02hi", "}1234", "{{x\x01||"}) {
    EXPECT_THAT(ErrorOf("Jobs/Submit", unknown + repeat(empty_job, kMaxRequestFields + 1)),
                HasSubstr("limit of 400000 fields"));
  }
  EXPECT_THAT(ErrorOf("Jobs/Submit", std::string(kMaxRequestBytes + 1, 'x')),
              HasSubstr(std::to_string(kMaxRequestBytes)));

  // The fullest batch that the other limits allow is taken.
  v1::JobSpec job = RawJob("t", "x");
  for (const std::string& name : Names("host:", kMaxClaims)) job.add_pools(name);
  *job.mutable_delay() = *job.mutable_expires() = *job.mutable_timeout() =
      ToProto(Duration(1h + 1ms));
  job.mutable_delay()->set_seconds(1);
  EXPECT_EQ(
      Must(fleet.client().Submit(std::vector(kMaxJobsPerRequest, job))).answers().rbegin()->error(),
      "");
}

TEST_F(Bounds, TypesAndPoolsAreCounted) {
  Start();
  const Client client = fleet.client();
  std::vector<v1::JobSpec> jobs;
  for (const std::string& type : Names("t", kMaxTypes - 1)) jobs.push_back(RawJob(type, ""));
  const auto answers = Must(client.Submit(jobs)).answers();
  EXPECT_EQ(answers.rbegin()[1].outcome(), v1::Answer::CREATED);
  EXPECT_THAT(answers.rbegin()[0].error(), HasSubstr("over the limit of 1000 types"));

  for (const std::string& pool : Names("p", kMaxPools - 3)) Must(client.SetPool(pool, 1));
  EXPECT_THAT(MessageOf(client.SetPool("more", 1).status()),
              HasSubstr("there are 1000 pools, the limit"));
}

TEST_F(Bounds, AClientThatNeverReadsLosesItsResponses) {
  Start();
  Must(fleet.client().Submit(RawJob("t", std::string(kMaxPayloadBytes, 'x'))));
  Proxy proxy(fleet.address());
  OpenCalls<v1::GetResponse> calls(proxy.address());
  calls.Add(&v1::Jobs::Stub::AsyncGet, About<v1::GetRequest>(1));
  Must(calls.Next());
  proxy.Set(Proxy::Link::kNoReplies);
  constexpr int kCalls = 2'000;
  for (int i = 0; i < kCalls; ++i) calls.Add(&v1::Jobs::Stub::AsyncGet, About<v1::GetRequest>(1));
  // One connection's calls are taken in order, so this job shows that they have all arrived.
  v1::SubmitRequest last;
  *last.add_jobs() = RawJob("last", "");
  grpc::ClientContext context;
  const std::jthread submitter([&] {
    v1::SubmitResponse ignored;
    calls.jobs->Submit(&context, last, &ignored);
  });
  const absl::Cleanup cancel = [&] { context.TryCancel(); };
  Eventually("the last call is in", [&] { return fleet.Type("last").queued() == 1; });
  Must(fleet.client().Stats());  // A submission may overtake them, but this can't.

  proxy.Set(Proxy::Link::kWhole);
  int dropped = 0;
  for (int i = 0; i < kCalls; ++i) dropped += !calls.Next().ok();
  EXPECT_GT(dropped, kCalls / 2);
  EXPECT_LT(dropped, kCalls);
}

TEST_F(Bounds, ManyCallersShareOneLargeResult) {
  Start();
  constexpr int kCallers = 1'500;
  OpenCalls<v1::CallResponse> calls(fleet.address());
  v1::CallRequest request;
  *request.mutable_job() = RawJob("t", "");
  for (int i = 0; i < kCallers; ++i) calls.Add(&v1::Jobs::Stub::AsyncCall, request);
  Eventually("all wait",
             [&] { return (*fleet.Type("t").mutable_submissions())["DUPLICATE"] == kCallers - 1; });
  fleet.StartWorker("t", {"head", "-c", std::to_string(kMaxResultBytes), "/dev/zero"});
  for (int i = 0; i < kCallers; ++i)
    ASSERT_EQ(Must(calls.Next()).job().result().size(), kMaxResultBytes);
}

TEST_F(Bounds, AWorkerThatNeverReadsLosesItsStream) {
  Start();
  grpc::ClientContext context;
  const auto stream = v1::Workers::NewStub(NewChannel(fleet.address()))->Work(&context);
  stream->Write(Hello("deaf", kMaxSlots));
  v1::WorkResponse lease;
  stream->Read(&lease);
  v1::WorkRequest heartbeat;
  heartbeat.mutable_heartbeat()->set_heard(lease.lease().number());
  stream->Write(heartbeat);
  const Client client = fleet.client();
  for (const std::string& key : Names("", 400))
    Must(client.Submit(RawJob("t", key + std::string(1'000'000, 'x'))));
  EXPECT_EQ(fleet.Type("t").workers(), 0);
  EXPECT_GT(fleet.Type("t").queued(), 0);
  context.TryCancel();
}

TEST_F(BoundsSoak, AHundredThousandCallersWaitAndOneMoreIsRefused) {
  if (HostMemory() / 8 <= kMaxCallers * kOpenCallBytes) GTEST_SKIP() << "the host is too small";
  Start(4096 * kMiB);
  fleet.Submit("t", "job");
  OpenCalls<v1::WaitResponse> calls(fleet.address());
  for (size_t i = 0; i <= kMaxCallers; ++i)
    calls.Add(&v1::Jobs::Stub::AsyncWait, About<v1::WaitRequest>(1));
  EXPECT_THAT(MessageOf(calls.Next().status()), HasSubstr("100000 callers are waiting, the limit"));
  Must(fleet.client().Cancel(1));
  for (size_t i = 0; i < kMaxCallers; ++i)
    ASSERT_EQ(Must(calls.Next()).job().state(), v1::Job::CANCELLED);
}

TEST_F(BoundsSoak, BackupsThatNobodyReadsGiveUpTheirPlaces) {
  Start();
  const Client client = fleet.client();
  for (const std::string& key : Names("", 100))
    Must(client.Submit(RawJob("t", key + std::string(1'000'000, 'x'))));
  const auto admin = v1::Admin::NewStub(NewChannel(fleet.address()));
  std::array<grpc::ClientContext, kMaxBackups> contexts;
  std::vector<std::unique_ptr<grpc::ClientReader<v1::BackupResponse>>> unread;
  for (grpc::ClientContext& context : contexts) {
    v1::BackupResponse first;
    ASSERT_TRUE(unread.emplace_back(admin->Backup(&context, {}))->Read(&first));
  }
  const auto back_up = [&] {
    return client.Backup([](std::string_view) { return absl::OkStatus(); });
  };
  EXPECT_THAT(MessageOf(back_up()), HasSubstr("2 backups are running"));
  std::this_thread::sleep_for(45s);
  Eventually("there is room", [&] { return back_up().ok(); });
}

TEST_F(BoundsSoak, TenThousandWorkersConnectAndOneMoreIsRefused) {
  Start();
  const auto stub = v1::Workers::NewStub(NewChannel(fleet.address()));
  std::deque<grpc::ClientContext> contexts;
  std::vector<std::unique_ptr<grpc::ClientReaderWriter<v1::WorkRequest, v1::WorkResponse>>> streams;
  for (const std::string& instance : Names("w", kMaxWorkers)) {
    v1::WorkResponse lease;
    streams.push_back(stub->Work(&contexts.emplace_back()));
    ASSERT_TRUE(streams.back()->Write(Hello(instance, 1)) && streams.back()->Read(&lease));
  }
  const auto more = stub->Work(&contexts.emplace_back());
  more->Write(Hello("more", 1));
  EXPECT_THAT(more->Finish().error_message(), HasSubstr("10000 workers and holders are connected"));
  EXPECT_EQ(fleet.Type("t").workers(), kMaxWorkers);
}

}  // namespace
}  // namespace weir::test

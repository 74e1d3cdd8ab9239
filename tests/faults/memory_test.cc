// Each way of filling a coordinator that has 1 GiB of addresses ends in a refusal that names
// memory, and it drains afterwards. With MEMORY_CGROUP, the folder of a cgroup, it runs in that
// instead.
#include <deque>
#include <fstream>
#include <thread>

#include "common/limits.h"
#include "tests/e2e/e2e.h"
#include "tests/faults/open_calls.h"
#include "tests/harness/raw_call.h"
#include "tests/harness/sockets.h"
#include "weir/worker.h"

namespace weir::test {
namespace {

class FullMemory : public EndToEnd {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "the sanitizer maps terabytes";
#endif
    const char* cgroup = std::getenv("MEMORY_CGROUP");
    const std::string limit =
        cgroup == nullptr ? "ulimit -v 1048576" : fmt::format("echo $$ >{}/cgroup.procs", cgroup);
    const auto weir = std::filesystem::read_symlink("/proc/self/exe").replace_filename("weir");
    fleet.binary = fleet.Write(
        "weir", fmt::format("#!/bin/sh\n{} && exec '{}' \"$@\"\n", limit, weir.string()));
    std::filesystem::permissions(fleet.binary, std::filesystem::perms::owner_all);
    Start();
  }

  void TearDown() override {
    if (IsSkipped()) return;
    EXPECT_TRUE(fleet.client().Stats().ok()) << fleet.coordinator().err();
  }

  void Start() {
    fleet.StartCoordinator(R"(
      retention: 1s
      pools: {each: {limit: 1, per_key: true}}
      types: {t: {on_duplicate: allow}, parent: {on_duplicate: allow}})");
  }

  void Show(const std::string& when) {
    std::ifstream status(fmt::format("/proc/{}/status", fleet.coordinator().pid()));
    std::string peaks;
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("VmPeak") || line.starts_with("VmHWM")) peaks += " " + line;
    }
    fmt::print("{}: {} jobs, {}{}\n", when, Unfinished("t"), Memory().ShortDebugString(), peaks);
  }

  v1::MemoryStats Memory() const { return Must(fleet.client().Stats()).memory(); }

  uint64_t Unfinished(const std::string& name) const {
    const v1::TypeStats type = fleet.Type(name);
    return type.queued() + type.running() + type.waiting();
  }

  // Submits in batches until a job is refused.
  void Fill(size_t batch, const std::function<void(v1::JobSpec&, uint64_t)>& change) {
    const Client client = fleet.client();
    for (std::string error; error.empty();) {
      std::vector<v1::JobSpec> jobs(batch, RawJob("t", ""));
      for (v1::JobSpec& job : jobs) change(job, ++made_);
      const v1::SubmitResponse response = Must(client.Submit(std::move(jobs)));
      const v1::Answer& last = *response.answers().rbegin();
      error = last.error();
      if (error.empty()) continue;
      EXPECT_THAT(error, HasSubstr("raise `memory`"));
      EXPECT_EQ(last.code(), static_cast<int>(absl::StatusCode::kResourceExhausted));
    }
    Show("full");
  }

  static void WithLongKey(v1::JobSpec& job, uint64_t number) {
    job.add_pools(fmt::format("each:{:08000}", number));
  }

  std::jthread Serve(const std::string& type, const JobHandler& handler) {
    return std::jthread([=, address = fleet.address()](const std::stop_token& stop) {
      Worker worker({.endpoint = address, .slots = 64});
      EXPECT_EQ(worker.HandleJobs(type, handler).Run(stop), absl::OkStatus());
    });
  }

  void Drain() {
    const std::jthread worker = Serve("t", [](RunningJob&) { return Succeed(); });
    // In steps, so that only a drain that has stopped runs out of patience.
    const auto left = [&] { return Unfinished("t") + Unfinished("parent"); };
    while (left() > 0) {
      Eventually("jobs finish", [&, before = fleet.Succeeded("t")] {
        return fleet.Succeeded("t") > before || left() == 0;
      });
      std::this_thread::sleep_for(100ms);
    }
    Show("drained");
    const v1::SubmitResponse response =
        Must(fleet.client().Submit(std::vector(10'000, RawJob("other", ""))));
    EXPECT_EQ(response.answers().rbegin()->error(), "");
    Eventually("memory is free",
               [&] { return Memory().used_bytes() < Memory().limit_bytes() / 2; });
  }

  void CrashAndDrain() {
    Show("before the crash");
    fleet.coordinator().Signal(SIGKILL);
    fleet.coordinator().Wait();
    Start();
    Show("restarted");
    Drain();
  }

  // A worker must keep the job that it has throughout.
  void WithRunningJob(const std::function<void()>& body) {
    const std::string wait = R"(until rm "$0" 2>/dev/null; do sleep 0.05; done)";
    const Process& worker = fleet.StartWorker("held", {"bash", "-c", wait, fleet.Path("release")});
    const uint64_t id = fleet.Submit("held", "");
    Eventually("the job runs", [&] { return fleet.Type("held").running() == 1; });
    body();
    fleet.Write("release", "");
    EXPECT_EQ(fleet.Finished(id).attempts(), 1) << worker.err();
  }

  // Runs `client` on that many threads at once.
  static void Crowd(size_t clients, const std::function<void()>& client) {
    std::vector<std::jthread> threads(clients);
    for (std::jthread& thread : threads) thread = std::jthread(client);
  }

  // Each client sends more than there is room for, all at once.
  void WaitFrom(size_t clients, uint64_t id) {
    constexpr size_t kCalls = 10'000;
    Crowd(clients, [&] {
      OpenCalls<v1::WaitResponse> calls(fleet.address());
      calls.Add(&v1::Jobs::Stub::AsyncWait, About<v1::WaitRequest>(UINT32_MAX));
      calls.Next().IgnoreError();  // Now it is connected.
      for (size_t i = 0; i < kCalls; ++i)
        calls.Add(&v1::Jobs::Stub::AsyncWait, About<v1::WaitRequest>(id));
      for (size_t i = 0; i < kCalls / 10; ++i)
        ASSERT_THAT(MessageOf(calls.Next().status()), HasSubstr("memory"));
    });
    Show("after the calls");
  }

  // Each must be answered, or refused for want of room.
  void Flood(size_t megabytes, int times) {
    v1::SubmitRequest request;
    for (size_t i = 0; i < megabytes; ++i)
      *request.add_jobs() = RawJob("t", std::string(kMiB - 100, 'x'));
    const std::string bytes = request.SerializeAsString();
    Crowd(8, [&] {
      for (int i = 0; i < times; ++i) {
        const absl::Status status = RawCall(fleet.address(), "/weir.v1.Jobs/Submit", bytes);
        // gRPC makes room by cancelling calls, and by closing connections that have none yet.
        EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status) || absl::IsUnavailable(status))
            << status;
      }
    });
    Show(fmt::format("after requests of {} MiB", megabytes));
  }

 private:
  uint64_t made_ = 0;
};
using FullMemorySoak = FullMemory;

TEST_F(FullMemory, ALongPoolKeyForEachJob) {
  Fill(1'000, WithLongKey);
  EXPECT_THAT(fleet.Weir({"stats"}).out, HasSubstr("memory: "));
  CrashAndDrain();
}

TEST_F(FullMemory, WaitingCalls) {
  WithRunningJob([&] { WaitFrom(2, fleet.Submit("t", "")); });
  Drain();
}

TEST_F(FullMemory, IdleStreams) {
  const auto jobs = v1::Jobs::NewStub(NewChannel(fleet.address()));
  std::deque<grpc::ClientContext> contexts;
  std::vector<decltype(jobs->SubmitStream(nullptr))> streams;
  v1::SubmitStreamResponse response;
  do {
    streams.push_back(jobs->SubmitStream(&contexts.emplace_back()));
    streams.back()->Write({});  // Its response is empty too.
  } while (streams.back()->Read(&response));
  EXPECT_THAT(streams.back()->Finish().error_message(), HasSubstr("memory"));
  Show(fmt::format("with {} streams", streams.size()));
  for (grpc::ClientContext& context : contexts) context.TryCancel();
}

TEST_F(FullMemory, AFloodOfLargeRequests) {
  WithRunningJob([&] {
    Fill(1'000, WithLongKey);
    for (const size_t megabytes : {64, 19}) Flood(megabytes, 1);
  });
}

TEST_F(FullMemory, HttpResponsesThatAreNotRead) {
  const uint64_t id = Must(fleet.client().Submit(RawJob("t", std::string(kMiB, 'x')))).id();
  const std::string body = fmt::format(R"({{"id": {}}})", id);
  const std::string request = fmt::format(
      "POST /weir.v1.Jobs/Get HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{}",
      body.size(), body);
  std::vector<Fd> connections(kMaxHttpConnectionsPerAddress);
  for (Fd& connection : connections) connection = Connect(PortOf(fleet.url()));
  for (const Fd& connection : connections)
    ASSERT_GT(send(connection.get(), request.data(), request.size(), 0), 0);
  for (const Fd& connection : connections) {
    std::string start(12, ' ');
    recv(connection.get(), start.data(), start.size(), MSG_WAITALL);
    ASSERT_THAT(start, testing::AnyOf("HTTP/1.1 200", "HTTP/1.1 503"));
  }
  Show("unread");
}

TEST_F(FullMemorySoak, PlainJobs) {
  Fill(10'000, [](v1::JobSpec&, uint64_t) {});
  CrashAndDrain();
}

TEST_F(FullMemorySoak, ATenantForEachJob) {
  Fill(10'000, [](v1::JobSpec& job, uint64_t number) { job.set_tenant(std::to_string(number)); });
  CrashAndDrain();
}

TEST_F(FullMemorySoak, LongAfterLists) {
  Must(fleet.client().Submit(std::vector(kMaxAfter, RawJob("t", ""))));
  Fill(10, [](v1::JobSpec& job, uint64_t) {
    for (uint64_t id = 1; id <= kMaxAfter; ++id) job.add_after(id);
  });
  CrashAndDrain();
}

TEST_F(FullMemorySoak, ParentsWithManyChildren) {
  constexpr size_t kParents = 300;
  Must(fleet.client().Submit(std::vector(kParents, RawJob("parent", ""))));
  const std::jthread worker = Serve("parent", [](RunningJob& parent) {
    if (parent.grant().has_outcomes()) return Succeed();
    std::vector<v1::JobSpec> children(1'000, RawJob("t", ""));
    for (size_t i = 0; i < children.size(); ++i)
      children[i].add_pools(fmt::format("each:{}.{:0500}", parent.grant().job_id(), i));
    return WaitFor(std::move(children));
  });
  Eventually("all wait", [&] { return fleet.Type("parent").waiting() == kParents; });
  Eventually("some are held", [&] { return Memory().held_parents() > 0; });
  CrashAndDrain();
  EXPECT_EQ(fleet.Succeeded("parent"), kParents);
  EXPECT_EQ(fleet.Succeeded("t"), kParents * 1'000);
}

TEST_F(FullMemorySoak, WaitingCalls) {
  const uint64_t id = fleet.Submit("t", "");
  WithRunningJob([&] {
    WaitFrom(16, id);
    Fill(1'000, WithLongKey);
    WaitFrom(16, id);
  });
  Drain();
}

TEST_F(FullMemorySoak, WatchedIds) {
  Must(fleet.client().Submit(std::vector(kMaxJobsPerRequest, RawJob("t", ""))));
  Fill(1'000, WithLongKey);  // The ids alone would reach their own limit first.
  v1::WatchRequest request;
  request.set_only_endings(true);
  request.add_ids(UINT32_MAX);  // There is no such job, so a stream that is let in says so at once.
  for (uint64_t id = 1; id < kMaxJobsPerRequest; ++id) request.add_ids(id);
  const auto jobs = v1::Jobs::NewStub(NewChannel(fleet.address()));
  std::deque<grpc::ClientContext> contexts;
  std::vector<decltype(jobs->Watch(nullptr))> streams;
  v1::WatchResponse response;
  do {
    streams.push_back(jobs->Watch(&contexts.emplace_back()));
    streams.back()->Write(request);
  } while (streams.back()->Read(&response));
  EXPECT_THAT(streams.back()->Finish().error_message(), HasSubstr("raise `memory`"));
  Show(fmt::format("with {} streams", streams.size()));
  Drain();
}

TEST_F(FullMemorySoak, FloodsOfLargeRequests) {
  WithRunningJob([&] {
    for (const size_t megabytes : {64, 19, 31}) Flood(megabytes, 4);
    Fill(1'000, WithLongKey);
    for (const size_t megabytes : {64, 19, 31}) Flood(megabytes, 4);
  });
  CrashAndDrain();
}

}  // namespace
}  // namespace weir::test

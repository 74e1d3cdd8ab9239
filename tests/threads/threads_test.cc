// The commit loop and a cluster's replicas, on their real threads and under ThreadSanitizer, which
// fails the run if it sees a race. Callers and workers are threads of this process, because it
// can't see how gRPC hands work between its own.

#include <gtest/gtest.h>

#include <condition_variable>
#include <list>
#include <thread>

#include "common/config.h"
#include "coordinator/cluster/folder.h"
#include "coordinator/cluster/replica.h"
#include "coordinator/loop/conversation.h"
#include "coordinator/rpc/server.h"
#include "coordinator/term.h"
#include "tests/harness/fleet.h"
#include "tests/harness/sockets.h"

// Debian's libraries are not instrumented, so what they copy, free and lock would read as faults.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_options() {
  return "ignore_noninstrumented_modules=1 ignore_interceptors_accesses=1 report_mutex_bugs=0 "
         "detect_deadlocks=0";
}

namespace weir::test {
namespace {

using namespace std::chrono_literals;

ConfigPtr Config() {
  const auto nothing = [](const char*) { return std::optional<std::string>(); };
  return std::make_shared<const v1::Config>(ParseConfig("lease: 6s", "", nothing).value());
}

absl::StatusOr<core::Response> Ask(api::Api& api, const char* path,
                                   const google::protobuf::Message& request) {
  return api.Ask(
      *api::FindMethod(path),
      {request.SerializeAsString(), {api::kAdmin}, std::chrono::system_clock::now() + kPatience});
}

// A worker whose jobs take no time, so that grants leave early.
class QuickWorker final : public loop::Recipient {
 public:
  // Returns once its stream has ended.
  static void Run(api::Api& api, const std::string& name) {
    const auto worker = std::make_shared<QuickWorker>();
    std::unique_lock lock(worker->mutex_);
    loop::Conversation& stream =
        worker->stream_.emplace(api.inbox, api.outbox.Add(worker), /*holder=*/false, core::Caller(),
                                api.replica != nullptr);
    v1::WorkRequest request;
    request.mutable_hello()->set_instance(name);
    request.mutable_hello()->add_types("job");
    request.mutable_hello()->set_slots(8);
    request.mutable_hello()->set_names_jobs(true);
    for (; !stream.ending(); worker->changed_.wait_for(lock, 10ms)) {
      while (const std::optional<core::Outgoing> next = stream.TakeResponse()) {
        const auto response = core::Parse<v1::WorkResponse>(next->bytes());
        if (response.has_lease()) request.mutable_heartbeat()->set_heard(response.lease().number());
        for (const v1::Grant& grant : response.grants()) {
          v1::Ack& ack = *request.add_acks();
          ack.set_token(grant.token());
          ack.set_ending(v1::Attempt::SUCCEEDED);
        }
      }
      stream.Receive(std::exchange(request, {}));
    }
  }

 private:
  void With(absl::FunctionRef<void()> change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_one();
  }
  void Send(core::Outgoing&& response) override {
    With([&] { stream_->Respond(std::move(response)); });
  }
  void Allow(core::AllowLease allowed) override {
    With([&] { stream_->Allow(allowed); });
  }
  void Confirm(core::Renewed renewed) override {
    With([&] { stream_->Confirm(renewed); });
  }
  void End(const absl::Status& status) override {
    With([&] { stream_->End(status); });
  }
  void Dismiss() override { End(absl::OkStatus()); }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<loop::Conversation> stream_;
};

// Runs jobs through a term that has started, and returns how many grants left early.
uint64_t RunJobs(api::Api& api, const std::string& prefix) {
  const auto submit = [&](int caller) {
    for (int batch = 0; batch < 10; ++batch) {
      v1::SubmitRequest request;
      for (int n = 0; n < 100; ++n)
        *request.add_jobs() = RawJob("job", fmt::format("{} {} {} {}", prefix, caller, batch, n));
      ASSERT_EQ(Ask(api, "/weir.v1.Jobs/Submit", request).status(), absl::OkStatus());
      ASSERT_EQ(Ask(api, "/weir.v1.Admin/GetCoordinator", v1::GetCoordinatorRequest()).status(),
                absl::OkStatus());
    }
  };
  std::array callers = {std::thread(submit, 1), std::thread(submit, 2)};
  for (std::thread& caller : callers) caller.join();
  v1::TypeStats type;
  Eventually("the jobs to end", [&] {
    const core::Response stats = Ask(api, "/weir.v1.Admin/Stats", v1::StatsRequest()).value();
    type = *std::ranges::find(dynamic_cast<v1::StatsResponse&>(*stats).types(), "job",
                              &v1::TypeStats::name);
    return type.queued() + type.running() == 0;
  });
  return type.early_grants();
}

// With two workers, until `use` returns.
void Serve(Store& store, cluster::Replica* replica, const std::string& name,
           absl::FunctionRef<void(api::Api&)> use) {
  const api::Keyring keys;
  const std::unique_ptr<Term> term = Term::Open(store, Config(), keys, replica).value();
  term->Start();
  const std::jthread one(QuickWorker::Run, std::ref(term->api()), name + "a");
  const std::jthread other(QuickWorker::Run, std::ref(term->api()), name + "b");
  use(term->api());
  term->Stop();
}

TEST(Threads, OfALoneCoordinator) {
  const Fleet fleet;
  Serve(*Store::Open(fleet.Path("data")).value(), nullptr, "w",
        [](api::Api& api) { EXPECT_GT(RunJobs(api, ""), 0); });
}

TEST(Threads, OfTwoReplicasThatTakeTurnsToLead) {
  const Fleet fleet;
  const std::string url = "http://127.0.0.1:" + std::to_string(Listen().second);
  const Process etcd({"etcd", "--data-dir", fleet.Path("etcd"), "--listen-client-urls", url,
                      "--advertise-client-urls", url, "--listen-peer-urls", "http://127.0.0.1:0"});
  const cluster::EtcdOptions options{.urls = url};
  ASSERT_EQ(cluster::Init(fleet.Path("a"), *cluster::EtcdJournal::Connect(options).value(), false)
                .status(),
            absl::OkStatus());

  constexpr int kTerms = 3;
  std::atomic<int> terms = 0;
  const auto serve = [&](Store& store, cluster::Replica& replica, const std::string& /*key*/) {
    const std::string name = std::to_string(terms);
    Serve(store, &replica, name, [&](api::Api& api) {
      const std::jthread load([&] {
        if (terms == kTerms) return;
        RunJobs(api, name);
        Eventually("a step down",
                   [&] { return Ask(api, "/weir.v1.Admin/StepDown", v1::StepDownRequest()).ok(); });
      });
      const auto seeder = rpc::Server::Start(std::nullopt, {}, api).value();
      replica.Lead(std::bind_front(&rpc::Server::Accept, seeder.get()), api.outbox);
    });
    if (terms < kTerms) ++terms;
    return absl::OkStatus();
  };
  std::list<std::unique_ptr<cluster::Replica>> replicas;
  for (const char* folder : {"a", "b"}) {
    replicas.push_back(
        cluster::Replica::Start({.folder = fleet.Path(folder),
                                 .etcd = options,
                                 .listen = ListenAddress::Resolve("127.0.0.1:0").value(),
                                 .own_config = Config,
                                 .serve = serve})
            .value());
  }
  Eventually("the last term", [&] {
    return std::ranges::all_of(replicas, [&](const auto& replica) {
      return replica->Describe().term() > kTerms && replica->Trouble().ok();
    });
  });
}

}  // namespace
}  // namespace weir::test

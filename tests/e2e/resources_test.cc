#include <atomic>
#include <condition_variable>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/e2e/e2e.h"
#include "tests/harness/web.h"
#include "weir/worker.h"

namespace weir::test {
namespace {

// Memory on a mock GPU, which has room for 10.
class GpuModel {
 public:
  GpuModel(std::atomic<int>& gpu, std::string name, int size)
      : gpu_(gpu), name_(std::move(name)), size_(size) {
    EXPECT_LE(gpu_ += size_, 10) << "out of memory";
  }
  ~GpuModel() { gpu_ -= size_; }

  const std::string& name() const { return name_; }

 private:
  std::atomic<int>& gpu_;
  const std::string name_;
  const int size_;
};

class LoadedModels : public EndToEnd {
 protected:
  using Hook = std::function<absl::Status(const LoadRequest&)>;

  // A job's result is the worker's name and its model's.
  std::jthread Serve(const std::string& name, const Hook& before_load) {
    const auto gpu = std::make_shared<std::atomic<int>>();
    Worker worker({.endpoint = fleet.address(), .capacity = 10, .name = name});
    worker.Load<GpuModel>(
        "model", [=](const LoadRequest& load) -> absl::StatusOr<std::unique_ptr<GpuModel>> {
          if (absl::Status status = before_load(load); !status.ok()) return status;
          return std::make_unique<GpuModel>(*gpu, load.key, 8);
        });
    worker.Load<GpuModel>("lora", [=](const LoadRequest& load) {
      return std::make_unique<GpuModel>(
          *gpu, load.earlier.Get<GpuModel>("model").name() + "+" + load.key, 1);
    });
    worker.HandleJobs("t", [=](RunningJob& job) {
      return Succeed(name + " " + job.resources().Get<GpuModel>(job.grant().job().raw()).name());
    });
    return std::jthread(
        [worker](const std::stop_token& stop) { EXPECT_TRUE(worker.Run(stop).ok()); });
  }

  // Its handler asks for the resource that is named by `uses`.
  uint64_t Submit(const Words& resources, const std::string& uses = "model") {
    v1::JobSpec job = RawJob("t", uses);
    job.set_key(std::to_string(++jobs_));
    job.mutable_resources()->Add(resources.begin(), resources.end());
    return Must(fleet.client().Submit(job)).id();
  }

 private:
  int jobs_ = 0;
};

TEST_F(LoadedModels, ABacklogIsRunModelByModelWithinTheCapacity) {
  fleet.StartCoordinator("types: {t: {max_attempts: 1, swap_after: 10m}}");
  std::map<uint64_t, std::string> results;
  for (int i = 0; i < 30; ++i) {
    results[Submit({fmt::format("model:{}=8", i % 3)})] = fmt::format("w {}", i % 3);
  }
  std::atomic<int> loads = 0;
  const std::jthread worker = Serve("w", [&](const LoadRequest&) {
    ++loads;
    return absl::OkStatus();
  });
  for (const auto& [id, result] : results) EXPECT_EQ(fleet.Finished(id).result(), result);
  EXPECT_EQ(loads, 3);

  results.clear();
  for (int i = 0; i < 10; ++i) {
    results[Submit({"model:base=8", fmt::format("lora:{}=1", i % 5)}, "lora")] =
        fmt::format("w base+{}", i % 5);
  }
  for (const auto& [id, result] : results) EXPECT_EQ(fleet.Finished(id).result(), result);
  EXPECT_EQ(loads, 4);
  EXPECT_THAT(fleet.Finished(Submit({})).errors().at(0).error(),
              HasSubstr(R"(the job has no "model")"));
}

TEST_F(LoadedModels, ALoadThatFailsOnOneWorkerCostsNoAttempt) {
  fleet.StartCoordinator("types: {t: {max_attempts: 1}}");
  // Whichever is asked first is the broken one.
  std::once_flag asked;
  std::string broken;
  const auto serve = [&](const std::string& name) {
    return Serve(name, [&, name](const LoadRequest&) {
      std::call_once(asked, [&] { broken = name; });
      return name == broken ? absl::InternalError("no driver") : absl::OkStatus();
    });
  };
  const std::jthread one = serve("one");
  const std::jthread two = serve("two");
  Eventually("both are connected",
             [&] { return Must(fleet.client().Stats()).workers_size() == 2; });
  const std::string result = fleet.Finished(Submit({"model:a=8"})).result();
  EXPECT_EQ(result, broken == "one" ? "two a" : "one a");
}

TEST_F(LoadedModels, AHungLoadIsStoppedAtTheLoadTimeoutAndNotTheJobs) {
  fleet.StartCoordinator("types: {t: {max_attempts: 1, timeout: 10ms, load_timeout: 300ms}}");
  std::promise<Time> stopped;
  const std::jthread worker = Serve("w", [&](const LoadRequest& load) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait(lock, load.stop, [] { return false; });
    stopped.set_value(SteadyNow());
    return absl::CancelledError("stopped");
  });
  const Time submitted = SteadyNow();
  const v1::Job job = fleet.Finished(Submit({"model:a=8"}));
  EXPECT_GE(stopped.get_future().get() - submitted, 300ms);
  EXPECT_EQ(job.state(), v1::Job::FAILED);
  EXPECT_THAT(job.errors().at(0).error(), HasSubstr("model:a"));
}

TEST_F(LoadedModels, ALoadGoesOnThroughARestartOfTheCoordinator) {
  const std::string yaml = "types: {t: {max_attempts: 1}}";
  fleet.StartCoordinator(yaml);
  std::atomic<int> loads = 0;
  std::atomic<bool> restarted = false;
  const std::jthread worker = Serve("w", [&](const LoadRequest&) {
    ++loads;
    Eventually("the coordinator is back", [&] { return restarted.load(); });
    return absl::OkStatus();
  });
  const uint64_t first = Submit({"model:a=8"});
  Eventually("the load has begun", [&] { return loads == 1; });
  fleet.coordinator().Signal(SIGKILL);
  fleet.coordinator().Wait();
  fleet.StartCoordinator(yaml);
  const uint64_t second = Submit({"model:b=8"});
  Eventually("the worker is back, and loading", [&] {
    const v1::StatsResponse stats = Must(fleet.client().Stats());
    return stats.workers_size() == 1 && stats.workers(0).connected() &&
           stats.workers(0).resources_size() == 1 &&
           stats.workers(0).resources(0).state() == v1::WorkerStats::Resource::LOADING;
  });
  restarted = true;
  EXPECT_EQ(fleet.Finished(first).result(), "w a");
  EXPECT_EQ(fleet.Finished(second).result(), "w b");
  EXPECT_EQ(loads, 2);
}

TEST_F(LoadedModels, AServiceThatSwapsByItselfGetsOneModelsJobsAtATime) {
  fleet.StartCoordinator("types: {t: {max_attempts: 1, swap_after: 10m}}");
  std::mutex mutex;
  Words loads;
  std::atomic<int> running = 0;
  const Web service;
  // It has only a few threads, and a connection that is left open keeps one.
  service->set_keep_alive_timeout(kPatience.count());
  service->Post("/", [&](const httplib::Request& request, httplib::Response&) {
    const std::string model = request.get_header_value("Weir-Resources");
    std::unique_lock lock(mutex);
    if (loads.empty() || loads.back() != model) {
      EXPECT_EQ(running, 0) << "out of memory";
      loads.push_back(model);
    }
    ++running;
    lock.unlock();
    std::this_thread::sleep_for(2ms);
    --running;
  });
  for (int i = 0; i < 30; ++i) Submit({fmt::format("model:llama:{}b=8", i % 3)});
  fleet.StartWorker("t", {}, {"--capacity", "10", "--post", service.Url("/")});
  Eventually("all have run", [&] { return fleet.Succeeded("t") == 30; });
  const std::lock_guard lock(mutex);
  EXPECT_THAT(loads, ElementsAre("model:llama:0b", "model:llama:1b", "model:llama:2b"));
}

TEST_F(LoadedModels, ACommandIsToldTheNamesWhichAreAlsoPartOfWhatIsCached) {
  fleet.StartCoordinator("types: {t: {resources: [base=8], cache_for: 1h}}");
  fleet.StartWorker("t", Shell(R"sh(printf %s "$WEIR_RESOURCES")sh"), {"--capacity", "10"});
  const Words submit = {"submit", "t", "1", "--wait", "--resource"};
  EXPECT_EQ(fleet.Weir(submit + Words{"lora:org/a=1"}).out, "base,lora:org/a");
  EXPECT_EQ(fleet.Weir(submit + Words{"lora:$(b),\r\n=c=1"}).out,
            "base,lora:%24%28b%29%2C%0D%0A%3Dc");
  EXPECT_THAT(fleet.Weir({"get", "1"}).out, testing::ContainsRegex("resources +lora:org/a=1"));
  EXPECT_THAT(fleet.Weir(submit + Words{"lora"}), FailsWith("must be NAME[:KEY]=SIZE"));
}

TEST_F(LoadedModels, ABatchOfSeveralTenantsNamesEachAndPassesForNone) {
  fleet.StartCoordinator("types: {t: {batch: {max: 2, across_tenants: true}}}");
  const auto submit = [&](const std::string& tenant) {
    v1::JobSpec job = RawJob("t", tenant);
    job.set_tenant(tenant);
    job.set_traceparent("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01");
    return Must(fleet.client().Submit(job)).id();
  };
  const uint64_t one = submit("a,b");
  const uint64_t two = submit("c");
  Process& command = fleet.StartWorker("t", Shell(R"(
    echo "all of $WEIR_TENANTS" >&2
    for tenant in ${WEIR_TENANTS//,/ }; do
      read -r payload; echo "$payload $tenant$WEIR_TENANT$WEIR_KEY$TRACEPARENT"
    done)"),
                                       {"--batch"});
  EXPECT_EQ(fleet.Finished(one).result(), R"("a,b" a%2Cb)");
  EXPECT_EQ(fleet.Finished(two).result(), R"("c" c)");
  EXPECT_EQ(fleet.Weir({"logs", std::to_string(one)}).out, "");
  command.Signal(SIGTERM);
  command.Wait();

  // The service refuses any batch that has tenant d's job, and says what it was given.
  const Web service;
  service->Post("/", [&](const httplib::Request& request, httplib::Response& response) {
    const bool mixed = request.has_header("Weir-Tenants");
    EXPECT_EQ(request.has_header("Weir-Tenant"), !mixed);
    EXPECT_EQ(request.has_header("traceparent"), !mixed);
    EXPECT_THAT(request.get_header_value("Weir-Tenants"), testing::AnyOf("", "d,e"));
    response.status = request.body.find('d') == std::string::npos ? 200 : 400;
    response.set_content(request.body, "text/plain");
  });
  const uint64_t bad = submit("d");
  const uint64_t good = submit("e");
  fleet.StartWorker("t", {}, {"--batch", "--post", service.Url("/")});
  EXPECT_EQ(fleet.Finished(good).result(), R"("e")");
  for (const v1::Job& job : {fleet.Finished(good), fleet.Finished(bad)}) {
    EXPECT_THAT(job.DebugString(), Not(HasSubstr(job.id() == good ? R"(\"d\")" : R"(\"e\")")));
  }
  EXPECT_EQ(fleet.Finished(bad).state(), v1::Job::FAILED);
}

}  // namespace
}  // namespace weir::test

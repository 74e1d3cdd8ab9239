// What a backlog costs when its jobs all differ in some way.
#include <atomic>
#include <latch>
#include <thread>

#include "common/status.h"
#include "tests/bench/bench.h"
#include "weir/worker.h"

namespace weir::bench {
namespace {

using Vary = std::function<void(v1::JobSpec&, size_t)>;

void FillBacklog(const Client& client, size_t count, const Vary& vary) {
  for (size_t next = 0; next < count;) {
    std::vector<v1::JobSpec> jobs;
    for (; next < count && jobs.size() < 1'000; ++next) {
      jobs.push_back(JsonJob("bench", fmt::format(R"({{"a":{0},"b":{0}}})", next)));
      vary(jobs.back(), next);
    }
    WEIR_CHECK(Must(client.Submit(std::move(jobs))).answers(0).outcome() == v1::Answer::CREATED);
  }
}

// The coordinator's CPU time for each of the first `timed` jobs of a backlog.
double MicrosPerGrant(size_t backlog, size_t timed, const Vary& vary) {
  Weir weir("pools: {work: 256, bytes: 20000000, key: {limit: 128, per_key: true}}");
  FillBacklog(weir.fleet().client(), backlog, vary);
  std::atomic<size_t> ran = 0;
  std::latch done(1);
  Worker worker({.endpoint = weir.fleet().address(), .slots = 256});
  worker.Handle("bench", [&](const v1::Grant& /*grant*/, const std::stop_token& /*stop*/) {
    if (++ran == timed) done.count_down();
    return Succeed();
  });
  const double before = CpuSeconds(weir.server());
  const std::jthread serving(
      [&](const std::stop_token& stop) { WEIR_CHECK(worker.Run(stop).ok()); });
  done.wait();
  return 1e6 * (CpuSeconds(weir.server()) - before) / timed;
}

void CompareBacklogs(const std::string& what, const Vary& vary) {
  const size_t few = Scaled(40'000);
  Series large{"of " + Pretty(10 * few)};
  Series small{"of " + Pretty(few)};
  for (int round = 0; round < Rounds(); ++round) {
    large.Add(MicrosPerGrant(10 * few, 5 * few, vary));
    small.Add(MicrosPerGrant(few, few / 2, vary));
  }
  Compare("CPU time for a grant, with distinct " + what, "µs", {large, small}, AtMost(2));
}

}  // namespace

double LongestStallMs(Weir& weir, const std::function<void()>& act) {
  double longest = 0;
  std::jthread prober([&, client = weir.fleet().client()](const std::stop_token& stop) {
    client.Get(0).IgnoreError();  // To connect.
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
      const double start = Now();
      WEIR_CHECK(absl::IsNotFound(client.Get(0).status()));
      longest = std::max(longest, Now() - start);
    }
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  act();
  while (CpuPercent(weir.server(), 0.3) > 40) continue;
  prober.request_stop();
  prober.join();
  return 1e3 * longest;
}

void Dimensions() {
  CompareBacklogs("weights", [](v1::JobSpec& job, size_t n) {
    job.add_pools(fmt::format("bytes={}", 1 + n * 7'919 % 400'000));
  });
  CompareBacklogs("tenants on one key", [](v1::JobSpec& job, size_t n) {
    job.add_pools("key:a");
    job.set_tenant(std::to_string(n));
  });
  CompareBacklogs("keys behind one pool", [](v1::JobSpec& job, size_t n) {
    job.add_pools("work");
    job.add_pools(fmt::format("key:{}", n));
  });
  CompareBacklogs("priorities", [](v1::JobSpec& job, size_t n) {
    job.add_pools("work");
    job.set_priority(static_cast<int32_t>(n * 7'919 % 400'000));
  });
}

void Stalls() {
  const auto config = [](const char* field) {
    return fmt::format(
        "pools: {{key: {{limit: 1, per_key: true}}}}\n"
        "types: {{bench: {{pools: [key], pool_keys: {{key: {{field: {}}}}}}}}}",
        field);
  };
  const size_t keys = Scaled(1'000'000);
  Weir weir(config("a"));
  const Client client = weir.fleet().client();
  FillBacklog(client, keys, [](v1::JobSpec& /*job*/, size_t /*n*/) {});
  AwaitQuietDisk(weir.server());

  const auto measure = [&](const char* what, const std::function<void(int round)>& act) {
    Series stall{"Weir"};
    for (int round = 0; round < Rounds(); ++round) {
      stall.Add(LongestStallMs(weir, [&] { act(round); }));
    }
    Report(fmt::format("Longest stall with {} pool keys waiting: {}", Pretty(keys), what), "ms",
           stall, AtMost(50));
  };
  measure("stats", [&](int) { Must(client.Stats()); });
  measure("a pool's page", [&](int) { Must(client.GetPool("key")); });
  measure("`weir pool set`", [&](int round) { Must(client.SetPool("key", 2 + round)); });
  measure("a reload that changes every job's claims", [&](int round) {
    weir.fleet().Write("weir.yaml", config(round % 2 == 0 ? "b" : "a"));
    weir.server().Await("config reloaded", round + 1);
  });
}

}  // namespace weir::bench

// What a backlog costs when its jobs all differ in some way.
#include <atomic>
#include <latch>
#include <thread>

#include "common/status.h"
#include "tests/bench/bench.h"
#include "weir/worker.h"

namespace weir::bench {
namespace {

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

double MicrosInCore(size_t models, size_t workers) {
  Process core({WEIR_BUILD "/weir_bench_models", std::to_string(models), std::to_string(workers),
                std::to_string(Scaled(400'000))});
  WEIR_CHECK(core.Wait() == 0);
  return std::stod(core.out());
}

void CompareFleets(const std::string& what, size_t models_for_worker) {
  Series large{"1,000 workers"};
  Series small{"10 workers"};
  for (int round = 0; round < Rounds(); ++round) {
    large.Add(MicrosInCore(1'000 * models_for_worker, 1'000));
    small.Add(MicrosInCore(10 * models_for_worker, 10));
  }
  Compare("The core's time for a grant and its Ack, with " + what, "µs", {large, small}, AtMost(2));
}

}  // namespace

void Models() {
  CompareFleets("as many models as workers", 1);
  CompareFleets("twice as many models, and a swap after 50 jobs", 2);
}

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

}  // namespace weir::bench

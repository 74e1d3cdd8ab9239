#include <fmt/format.h>

#include <thread>

#include "common/status.h"
#include "tests/bench/bench.h"
#include "tests/bench/report.h"
#include "tests/bench/system.h"
#include "tests/bench/usage.h"
#include "weir/worker.h"

namespace weir::bench {
namespace {

Load Family(size_t parents, size_t children, size_t warmup_parents) {
  return {.warmup = warmup_parents * children,
          .jobs = parents * children,
          .batch = std::max<size_t>(children, Load().batch),
          .children = children};
}

}  // namespace

void Flows() {
  Series flows{"Weir"};
  Series plain{"lifecycle"};
  Series bull{"BullMQ"};
  for (int round = 0; round < Rounds(); ++round) {
    flows.Add(Weir().Run(Family(Scaled(1'000), 100, Scaled(100))).rate());
    plain.Add(Weir().Run(Jobs(100'000)).rate());
    if (WithPeers()) bull.Add(BullMq().Run(Family(Scaled(1'000), 100, Scaled(20))).rate());
  }
  Compare("Children of parents with 100 each", "jobs/s", {flows, plain}, AtLeast(0.7));
  if (WithPeers())
    Compare("The same, against BullMQ's flows", "jobs/s", {flows, bull}, AtLeast(10));
}

void FanOut() {
  const size_t most = Scaled(100'000);
  const size_t tenth = most / 10;
  Series large{Pretty(most) + " children"};
  Series small{Pretty(tenth) + " children"};
  Series stall{"Weir"};
  for (int round = 0; round < Rounds(); ++round) {
    small.Add(1e6 / Weir().Run(Family(1, tenth, 1)).rate());
    large.Add(1e6 / Weir().Run(Family(1, most, 0)).rate());
    Weir weir;
    stall.Add(LongestStallMs(weir, [&] { weir.Run(Family(1, most, 0)); }));
  }
  Compare("A child of one parent", "µs", {large, small}, kLinear);
  Report("Longest stall during that", "ms", stall, AtMost(100));
}

void Batches() {
  constexpr size_t kBatch = 32;
  const auto time_for = [](size_t items) { return std::chrono::milliseconds(20 + items); };
  const size_t count = kBatch * Scaled(100);
  Series rate{"Weir"};
  Series ideal{"ideal"};
  for (int round = 0; round < Rounds(); ++round) {
    Weir weir("pools: {gpu: 1}\ntypes: {embed: {pools: [gpu], batch: {max: 32, wait: 50ms}}}");
    const Client client = weir.fleet().client();
    std::vector<v1::JobSpec> jobs(count);
    for (size_t n = 0; n < count; ++n) jobs[n] = JsonJob("embed", Payload({}, n));
    const uint64_t last = Must(client.Submit(std::move(jobs))).answers().rbegin()->id();
    Worker worker({.endpoint = weir.fleet().address()});
    worker.HandleBatches("embed", [&](RunningJob& batch) {
      std::this_thread::sleep_for(time_for(batch.jobs().size()));
      return Each(std::vector(batch.jobs().size(), Succeed()));
    });
    const double start = Now();
    const std::jthread running(
        [&](const std::stop_token& stop) { worker.Run(stop).IgnoreError(); });
    Must(client.Wait(last));
    rate.Add(count / (Now() - start));
    WEIR_CHECK(weir.fleet().Succeeded("embed") == count);
    ideal.Add(kBatch / std::chrono::duration<double>(time_for(kBatch)).count());
  }
  Compare("A GPU that takes 20 ms and 1 ms an item, in batches of 32", "jobs/s", {rate, ideal},
          AtLeast(0.9));
}

void IdleSchedules() {
  const size_t count = Scaled(10'000);
  std::string config = "schedules:\n";
  for (size_t n = 0; n < count; ++n) {
    config += fmt::format("  s{}: {{cron: {} 2 29 2 *, zone: Europe/Rome, job: {{type: t}}}}\n", n,
                          n % 60);
  }
  Series cpu{"Weir"};
  Weir weir(config);
  WEIR_CHECK(Must(weir.fleet().client().Stats()).schedules().count() == count);
  for (int round = 0; round < Rounds(); ++round)
    cpu.Add(CpuPercent(weir.server(), Scaled(5'000) / 1e3));
  Report("The coordinator's CPU with " + Pretty(count) + " idle schedules", "% of a core", cpu,
         AtMost(1));
}

}  // namespace weir::bench

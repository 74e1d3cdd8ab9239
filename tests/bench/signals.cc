#include <fmt/format.h>

#include <thread>

#include "common/status.h"
#include "tests/bench/bench.h"
#include "weir/worker.h"

namespace weir::bench {
namespace {

struct SignalFigures {
  Series idle{"Weir"};
  Series latency;
  Series cpu;
};

// Each job that is signalled runs and waits again, so that as many wait all along.
void MeasureSignals(size_t waiting, SignalFigures& figures) {
  Weir weir;
  const Client client = weir.fleet().client();
  Worker worker({.endpoint = weir.fleet().address(), .slots = 256});
  worker.HandleJobs("bench", [](RunningJob& /*job*/) {
    return WaitForSignal("go", std::nullopt, std::chrono::days(3));
  });
  const std::jthread running([&](const std::stop_token& stop) { worker.Run(stop).IgnoreError(); });
  const auto await_all = [&] {
    Eventually("all wait",
               [&] { return weir.fleet().Type("bench").waiting_for_signal() == waiting; });
  };
  FillBacklog(client, waiting, [](v1::JobSpec& /*job*/, size_t /*number*/) {});
  await_all();
  AwaitQuietDisk(weir.server());
  figures.idle.Add(CpuPercent(weir.server(), Scaled(3'000) / 1e3));

  constexpr size_t kPrimeStride = 7'919;
  const size_t count = Scaled(2'000);
  const double cpu = CpuSeconds(weir.server());
  Series each;
  for (size_t n = 0; n < count; ++n) {
    v1::SendSignalRequest request;
    request.set_id(1 + (n * kPrimeStride) % waiting);
    request.set_name("go");
    request.set_json(Payload({}, n));
    const double start = Now();
    Must(client.SendSignal(std::move(request)));
    each.Add(1e6 * (Now() - start));
  }
  await_all();
  figures.cpu.Add(1e6 * (CpuSeconds(weir.server()) - cpu) / count);
  figures.latency.Add(each.Median());
  WEIR_CHECK(weir.fleet().Type("bench").attempts().at("WAITING") == waiting + count);
}

}  // namespace

void WaitingForSignals() {
  const size_t most = Scaled(100'000);
  const size_t hundredth = most / 100;
  SignalFigures many;
  SignalFigures few;
  many.latency.name = many.cpu.name = "among " + Pretty(most);
  few.latency.name = few.cpu.name = "among " + Pretty(hundredth);
  for (int round = 0; round < Rounds(); ++round) {
    MeasureSignals(hundredth, few);
    MeasureSignals(most, many);
  }
  Report("The coordinator's CPU with " + Pretty(most) + " jobs waiting for signals", "% of a core",
         many.idle, AtMost(1));
  Compare("Sending a signal, p50", "µs", {many.latency, few.latency}, AtMost(1.2));
  Compare("The coordinator's CPU time for a signal, and its job's next run and wait", "µs",
          {many.cpu, few.cpu}, AtMost(1.2));
}

}  // namespace weir::bench

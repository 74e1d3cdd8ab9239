#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "tests/bench/bench.h"

namespace weir::bench {
namespace {

// Of single jobs that nobody runs, 2 ms apart.
double SubmissionTailMs(const Client& client, double seconds) {
  std::vector<double> times;
  for (const double end = Now() + seconds; Now() < end;) {
    const double start = Now();
    Must(client.Submit(RawJob("bench", std::to_string(start))));
    times.push_back(1e3 * (Now() - start));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  std::ranges::sort(times);
  return times[times.size() * 99 / 100];
}

}  // namespace

void ManyOutputs() {
  const size_t jobs = Scaled(1'000);
  const size_t seconds = Scaled(5);
  Series busy{"while they emit"};
  Series idle{"idle"};
  Series delay{"Weir"};
  Series cpu{"Weir"};
  for (int round = 0; round < Rounds(); ++round) {
    Weir weir;
    const Client client = weir.fleet().client();
    const auto driver = [&](const std::string& role) {
      return Words{WEIR_BUILD "/weir_bench_output", role, weir.fleet().address(),
                   std::to_string(jobs), std::to_string(50 * (seconds + 1))};
    };
    idle.Add(SubmissionTailMs(client, seconds));
    Process readers(driver("read"));
    readers.Await("reading");
    Process worker(driver("emit"));
    worker.Await("emitting");
    const double before = CpuSeconds(weir.server());
    busy.Add(SubmissionTailMs(client, seconds));
    cpu.Add(100 * (CpuSeconds(weir.server()) - before) / seconds);
    // It says so only if every chunk has come once, and in order.
    delay.Add(1e3 * std::stod(readers.Await("median delay ")));
  }
  Compare("Submissions' p99, with " + Pretty(jobs) + " jobs that emit 50 chunks a second", "ms",
          {busy, idle}, AtMost(2));
  Report("The same: from a chunk to its reader, p50", "ms", delay);
  Report("The same: the coordinator's share of a core", "%", cpu);
}

}  // namespace weir::bench

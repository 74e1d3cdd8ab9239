// Models and batches on a mock GPU. The work and its measurement are in drivers/gpu.
#include <fmt/core.h>
#include <sys/wait.h>

#include <list>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/bench/bench.h"

namespace weir::bench {
namespace {

struct Contender {
  const char* argument;
  const char* name;
};

constexpr Contender kOnWeir = {"weir", "Weir"};
constexpr Contender kOneQueue = {"celery", "Celery, one queue"};
constexpr Contender kOwnQueues = {"celery-queues", "Celery, a queue each"};

// By the figure's name in run.py. Each has Weir's series first, and then the peers'.
using GpuFigures = std::map<std::string, std::vector<Series>>;

// The systems mostly sleep, so they run side by side.
GpuFigures RunOnGpus(const std::string& workload, std::vector<Contender> systems) {
  if (!WithPeers()) systems.clear();
  systems.insert(systems.begin(), kOnWeir);
  GpuFigures figures;
  for (int round = 0; round < Rounds(); ++round) {
    Fleet fleet;
    Words environment = {"WEIR_BINARY=" WEIR_BUILD "/weir", "TMPDIR=" + fleet.Path("")};
    if (WithPeers()) environment.push_back("REDIS_BINARY=" + Installed("redis-server"));
    std::list<Process> runs;
    for (const Contender& system : systems) {
      runs.emplace_back(PythonDriver("gpu/run.py") +
                            Words{workload, system.argument, fmt::format("--seed={}", round),
                                  fmt::format("--scale={}", Scaled(100) / 100.0)},
                        environment);
    }
    // Process::Wait would give up after a minute.
    for (const Process& run : runs) {
      siginfo_t ended{};
      waitid(P_PID, run.pid(), &ended, WEXITED | WNOWAIT);
    }
    for (size_t i = 0; i < systems.size(); ++i, runs.pop_front()) {
      Process& run = runs.front();
      if (run.Wait() != 0) throw std::runtime_error("a driver failed:\n" + run.err());
      const auto found = nlohmann::json::parse(run.out()).get<std::map<std::string, double>>();
      for (const auto& [name, figure] : found) {
        if (figures[name].size() == i) figures[name].push_back({systems[i].name});
        figures[name][i].Add(figure);
      }
    }
  }
  return figures;
}

void CompareWithIdeal(const std::string& what, const GpuFigures& figures, const std::string& ideal,
                      Target target) {
  Compare(what, "jobs/s", {figures.at("rate")[0], {ideal, figures.at("ideal")[0].rounds}}, target);
}

}  // namespace

void GpuSwaps() {
  const GpuFigures figures = RunOnGpus("swaps", {kOneQueue, kOwnQueues});
  CompareWithIdeal("A backlog for 4 models, on 2 workers that each hold one", figures, "ideal",
                   AtLeast(0.9));
  Compare("The same, against Celery", "jobs/s", figures.at("rate"), AtLeast(5));
}

void GpuSkewed() {
  constexpr double kSwapAfterSeconds = 10;  // The default, for a load of 1 s.
  const GpuFigures figures = RunOnGpus("skewed", {kOneQueue, kOwnQueues});
  Report("The rare model's p99 wait, with arrivals skewed 70/20/9/1", "s",
         figures.at("rare_wait")[0], AtMost(2 * kSwapAfterSeconds));
  Compare("The same, against Celery", "s", figures.at("rare_wait"));
  Compare("The p99 wait of all those jobs", "s", figures.at("wait"));
}

void GpuAdapters() {
  const GpuFigures figures = RunOnGpus("adapters", {kOneQueue, kOwnQueues});
  CompareWithIdeal("A backlog for 200 adapters on one base, with room for 8", figures, "ideal",
                   AtLeast(0.85));
  Compare("The same, against Celery", "jobs/s", figures.at("rate"));
}

void GpuTexts() {
  const GpuFigures figures = RunOnGpus("texts", {kOneQueue});
  CompareWithIdeal("Texts of 64 tenants, padded to the longest of their batch", figures,
                   "ideal in arrival order", AtLeast(1.5));
  Compare("The same, against Celery", "jobs/s", figures.at("rate"));
  Report("How full those batches are", "of a batch", figures.at("fill")[0], AtLeast(0.9));
}

}  // namespace weir::bench

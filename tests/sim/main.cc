// Runs the simulation for a range of seeds, and stops at the first that breaks a promise.
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "common/log.h"
#include "tests/sim/evidence.h"
#include "tests/sim/run.h"
#include "tests/sim/world.h"

namespace weir::sim {
namespace {

constexpr const char* kUsage =
    "usage: weir_sim [--seeds N] [--from SEED] [--for DURATION] [--trace] [--checker-only]\n"
    "                [--quick | --deploys | --cluster | --resources | --batches |\n"
    "                 --signals | --output | --sequences]\n"
    "       weir_sim --seed SEED [--trace]\n";

struct Options {
  uint64_t from = 1;
  std::optional<uint64_t> seeds;
  std::optional<Duration> length;
  bool trace = false;
  bool checker_only = false;  // Leaves out the core's own invariants.
  Only only = Only::kAny;
};

std::optional<Options> ParseOptions(const std::vector<std::string>& words) {
  const std::map<std::string, Only> kinds = {
      {"--quick", Only::kQuick},     {"--deploys", Only::kDeploys},
      {"--cluster", Only::kCluster}, {"--resources", Only::kResources},
      {"--batches", Only::kBatches}, {"--signals", Only::kSignals},
      {"--output", Only::kOutput},   {"--sequences", Only::kSequences}};
  Options options;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string& flag = *word;
    if (flag == "--trace" || flag == "--checker-only") {
      (flag == "--trace" ? options.trace : options.checker_only) = true;
      continue;
    }
    if (kinds.contains(flag)) {
      options.only = kinds.at(flag);
      continue;
    }
    if (++word == words.end()) return std::nullopt;
    uint64_t number = 0;
    const bool numeric = absl::SimpleAtoi(*word, &number);
    if (const auto length = ParseDuration(*word); flag == "--for" && length.ok()) {
      options.length = *length;
    } else if (flag == "--seeds" && numeric) {
      options.seeds = number;
    } else if ((flag == "--from" || flag == "--seed") && numeric) {
      options.from = number;
      if (flag == "--seed") options.seeds = 1;
    } else {
      return std::nullopt;
    }
  }
  if (!options.seeds) options.seeds = options.length ? UINT64_MAX : 100;
  return options;
}

// Written before each seed, because a signal handler may not format.
std::string crash_report;

void ReportCrashes() {
  for (const int number : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    std::signal(number, [](int /*number*/) {
      _exit(write(STDOUT_FILENO, crash_report.data(), crash_report.size()) < 0 ? 3 : 1);
    });
  }
}

// Returns the promise that it broke, if any.
std::optional<Rule> RunSeed(uint64_t seed, const Options& options, Totals& totals) {
  const std::string replay = fmt::format("replay it with: weir_sim --seed {} --trace\n", seed);
  crash_report = fmt::format("seed {} crashed\n{}", seed, replay);
  World world(seed, options.trace, totals);
  world.checks_invariants = !options.checker_only;
  try {
    Simulate(world, options.only);
    return std::nullopt;
  } catch (const Violation& violation) {
    fmt::print("seed {} broke {} at {:.6f}: {}\n{}", seed,
               violation.rule == Rule::kInvariant      ? "an invariant"
               : violation.rule == Rule::kTenantsApart ? "a key's confinement"
               : violation.rule == Rule::kOnlyGuiltyPays
                   ? "a job's running alone"
                   : fmt::format("promise {}", static_cast<int>(violation.rule)),
               1e-6 * ToMicros(world.now()), violation.what, replay);
    return violation.rule;
  }
}

int Main(const std::vector<std::string>& words) {
  const std::optional<Options> options = ParseOptions(words);
  if (!options) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);  // Or a crash would lose the end of its trace.
  ConfigureLog(Level::kError, /*json=*/false);
  ReportCrashes();

  Totals totals;
  uint64_t seeds = 0;
  std::optional<Rule> broken;
  const Time end = SteadyNow() + options->length.value_or(kForever);
  for (; !broken && seeds < *options->seeds && SteadyNow() < end; ++seeds) {
    broken = RunSeed(options->from + seeds, *options, totals);
  }

  const auto print = [](std::string_view name, uint64_t n) { fmt::print("{:>12}  {}\n", n, name); };
  print("seeds", seeds);
  for (const auto& [name, count] : totals) print(name, count);
  print("jobs lost", broken == Rule::kNothingLost ? 1 : 0);
  print("limit overruns", broken == Rule::kLimitHolds ? 1 : 0);
  print("broken promises", broken ? 1 : 0);
  return broken ? 1 : 0;
}

}  // namespace
}  // namespace weir::sim

int main(int argc, char** argv) { return weir::sim::Main({argv + 1, argv + argc}); }

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/synchronization/mutex.h"
#include "tests/bench/bench.h"

ABSL_FLAG(double, scale, 1, "Multiplies every size; from 0.01 to 1");
ABSL_FLAG(int, rounds, 3, "How many times each figure is measured");
ABSL_FLAG(bool, peers, true, "Measure the peers too");
ABSL_FLAG(std::string, release, "", "The `weir` of an earlier release, to compare with");

namespace weir::bench {

int Rounds() { return absl::GetFlag(FLAGS_rounds); }
bool WithPeers() { return absl::GetFlag(FLAGS_peers); }
std::string Release() { return absl::GetFlag(FLAGS_release); }
size_t Scaled(size_t size) { return std::max(1.0, size * absl::GetFlag(FLAGS_scale)); }

namespace {

struct Benchmark {
  std::string_view name;
  void (*run)();
  bool only_by_name = false;
};

constexpr Benchmark kBenchmarks[] = {
    {"lifecycle", Lifecycle},
    {"keyed", Keyed},
    {"sequences", Sequences},
    {"soak", Soak},
    {"calls", Calls},
    {"duplicates", Duplicates},
    {"latency", Latency},
    {"permits", Permits},
    {"memory", Memory},
    {"restart", Restart},
    {"workers", Workers},
    {"slow-disk", SlowSyncs},
    {"linear", Linear},
    {"blocked", Blocked},
    {"dimensions", Dimensions},
    {"models", Models},
    {"stalls", Stalls},
    {"aged", Aged},
    {"adaptive", Adaptive},
    {"big-files", BigFiles},
    {"rescan", Rescan},
    {"flows", Flows},
    {"fan-out", FanOut},
    {"batches", Batches},
    {"schedules", IdleSchedules},
    {"signals", WaitingForSignals},
    {"tenant-page", TenantPage},
    {"bulk-cancel", BulkCancel},
    {"delete", BulkDelete},
    {"awaited", Awaited},
    {"confined", Confined},
    {"cluster", Replicated},
    {"failover", Failover},
    {"join", Join},
    {"cluster-bucket", ClusterBucket},
    {"cluster-soak", ClusterSoak, true},
    {"cluster-soak-large", ClusterSoakLarge, true},
    {"python", PythonSdk},
    {"typescript", TypeScriptSdk},
    {"emit", Emit},
    {"output", ManyOutputs},
    {"commands", Commands},
    {"large-values", BlobTransfers},
    {"gpu-swaps", GpuSwaps},
    {"gpu-skewed", GpuSkewed},
    {"gpu-adapters", GpuAdapters},
    {"gpu-texts", GpuTexts},
};

// So that a job which never ends does not hang the run.
constexpr unsigned kMostSeconds = 2'400;

bool Run(const Benchmark& benchmark, const std::filesystem::path& folder) {
  // The number keeps the files in order.
  const auto file = folder / fmt::format("{:02}-{}.json", &benchmark - kBenchmarks, benchmark.name);
  std::filesystem::create_directories(folder);
  std::filesystem::remove(file);
  fmt::print("{}\n", benchmark.name);
  std::fflush(stdout);
  const double start = Now();
  alarm(kMostSeconds);
  try {
    benchmark.run();
  } catch (const std::exception& error) {
    fmt::print("  FAILED: {}\n", error.what());
    TakeReports();
    return false;
  }
  std::ofstream(file) << TakeReports() << '\n';
  fmt::print("  took {:.0f} s\n", Now() - start);
  return true;
}

int Main(int argc, char** argv) {
  std::vector<std::string_view> all;
  for (const Benchmark& benchmark : kBenchmarks) all.push_back(benchmark.name);
  const std::string usage = fmt::format(
      "usage: weir_bench [--scale 0.01..1] [--rounds N] [--nopeers] [--release WEIR] "
      "[NAME...]\nnames: {}",
      fmt::join(all, " "));
  absl::SetProgramUsageMessage(usage);
  const std::vector<char*> words = absl::ParseCommandLine(argc, argv);
  const std::vector<std::string_view> names(words.begin() + 1, words.end());
  const double scale = absl::GetFlag(FLAGS_scale);
  const auto known = [&](std::string_view name) { return std::ranges::count(all, name) > 0; };
  if (!std::ranges::all_of(names, known) || !(scale >= 0.01 && scale <= 1) || Rounds() < 1) {
    fmt::print(stderr, "{}\n", usage);
    return 2;
  }

  // A trial must not replace what the docs are made from.
  const bool full = scale == 1 && Rounds() >= 3 && WithPeers();
  const char* folder = full ? WEIR_BUILD "/bench-results" : WEIR_BUILD "/bench-trials";
  bool ok = true;
  for (const Benchmark& benchmark : kBenchmarks) {
    if (names.empty() ? !benchmark.only_by_name : std::ranges::count(names, benchmark.name) > 0)
      ok &= Run(benchmark, folder);
  }
  fmt::print("The results are in {}\n", folder);
  return ok ? 0 : 1;
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return weir::bench::Main(argc, argv);
}

#include <fmt/core.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <thread>

#include "common/status.h"
#include "tests/bench/bench.h"
#include "tests/harness/sockets.h"

namespace weir::bench {
namespace {

// Leaves the job's id in the file "id".
constexpr const char* kSubmitFile = "weir submit large --file in --key k | cut -d ' ' -f 2 >id";

// A coordinator and a plain gRPC server, and a file to move through either.
class Movers {
 public:
  Movers() {
    Script(fmt::format("head -c {}M /dev/urandom >in; sync in", Scaled(1'024)));
    plain_.Await("ready");
  }

  // These return megabytes a second.
  double PlainIn() {
    std::filesystem::remove(fleet().Path("kept"));
    return Speed(PlainPut());
  }
  double PlainOut() { return Speed(PlainGet() + " >out; sync out"); }
  double In() { return Speed(kSubmitFile); }
  double Out() { return Speed("weir get $(<id) --payload >out; sync out"); }

  std::string PlainPut() const { return fmt::format("{} put {} in", kDriver, address_); }
  std::string PlainGet() const { return fmt::format("{} get {}", kDriver, address_); }

  void DeleteJob() {
    Script("weir delete --type large --yes");
    Eventually("it is swept", [&] { return Must(fleet().client().Stats()).blobs().count() == 0; });
  }

  void Script(const std::string& script) {
    Process& process = fleet().StartScript("set -eo pipefail; " + script);
    if (process.Wait() != 0) throw std::runtime_error(script + ": " + process.err());
  }

  Fleet& fleet() { return weir.fleet(); }

  Weir weir;

 private:
  static constexpr const char* kDriver = WEIR_BUILD "/weir_bench_stream";

  double Speed(const std::string& script) {
    Script("rm -f out; sync -f in");
    const double start = Now();
    Script(script);
    return std::filesystem::file_size(fleet().Path("in")) / 1e6 / (Now() - start);
  }

  const std::string address_ = fmt::format("127.0.0.1:{}", Listen().second);
  Process plain_{{kDriver, "serve", address_, fleet().Path("kept")}};
};

void CompareSpeeds() {
  Series in{"Weir"};
  Series out{"Weir"};
  Series plain_in{"a plain gRPC stream"};
  Series plain_out{"a plain gRPC stream"};
  Movers movers;
  for (int round = 0; round < Rounds(); ++round) {
    plain_in.Add(movers.PlainIn());
    in.Add(movers.In());
    plain_out.Add(movers.PlainOut());
    out.Add(movers.Out());
    movers.Script("cmp in out");
    movers.DeleteJob();
  }
  Compare("A large file going in", "MB/s", {in, plain_in}, AtLeast(0.7));
  Compare("A large file coming out", "MB/s", {out, plain_out}, AtLeast(0.7));
}

double PeakUntilItEnds(const Process& process) {
  double peak = 0;
  try {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10)))
      peak = PeakResidentBytes(process);
  } catch (const std::runtime_error&) {
    return peak;
  }
}

// The file is a command's payload, and then its result.
void ReportMemory() {
  Movers movers;
  const Process& worker = movers.fleet().StartWorker("large", {"cat"});
  const double client =
      PeakUntilItEnds(movers.fleet().StartScript("exec weir submit large --file in --wait >out"));
  movers.Script("cmp in out");
  const auto report = [](const std::string& whose, double bytes) {
    Report(whose + " peak memory with a large file", "MB", {"Weir", {bytes / 1e6}}, AtMost(100));
  };
  report("The client's", client);
  report("The coordinator's", PeakResidentBytes(movers.weir.server()));
  report("The worker's", PeakResidentBytes(worker));
}

// In milliseconds, while a script is repeated.
double TailWhile(Movers& movers, const std::string& script, Load& load) {
  Process& repeated = movers.fleet().StartScript("set -eo pipefail; until test -e stop; do " +
                                                 script + "; done; rm stop");
  const double tail = 1e3 * movers.weir.Run(load).Latency(0.99);
  movers.fleet().Write("stop", "");
  WEIR_CHECK(repeated.Wait() == 0);
  load.first = load.end();
  return tail;
}

void CompareLatency() {
  Series idle{"idle"};
  Series in{"going in"};
  Series out{"coming out"};
  Series plain_in{"a plain gRPC stream"};
  Series plain_out{"a plain gRPC stream"};
  for (int round = 0; round < Rounds(); ++round) {
    Movers movers;
    // The later ones are duplicates of this, as a run ends only once no new job is left.
    movers.In();
    Load load = OneByOne(800, 1, /*pause_ms=*/4);
    idle.Add(TailWhile(movers, "sleep 0.5", load));
    in.Add(TailWhile(movers, "weir submit large --file in --key k >/dev/null", load));
    out.Add(TailWhile(movers, "weir get $(<id) --payload >/dev/null", load));
    // What the machine does to small jobs when the file doesn't pass through Weir at all.
    plain_in.Add(TailWhile(movers, movers.PlainPut(), load));
    plain_out.Add(TailWhile(movers, movers.PlainGet() + " >/dev/null", load));
  }
  Compare("Small jobs' p99 latency with large files going in", "ms", {in, idle}, AtMost(2));
  Compare("The same, against files that go in elsewhere", "ms", {in, plain_in});
  Compare("Small jobs' p99 latency with large files coming out", "ms", {out, idle}, AtMost(2));
  Compare("The same, against files that come out elsewhere", "ms", {out, plain_out});
}

}  // namespace

void BlobTransfers() {
  CompareSpeeds();
  ReportMemory();
  CompareLatency();
}

}  // namespace weir::bench

#include <algorithm>

#include "common/status.h"
#include "tests/bench/bench.h"

namespace weir::bench {
namespace {

constexpr size_t kPlainJobs = 300'000;

constexpr const char* kKeyedConfig = R"(
pools:
  work: 256
  customer: {limit: 2, per_key: true}
types:
  bench: {pools: [work, customer], pool_keys: {customer: {field: customer}}}
)";

struct Storm {
  // Stores some jobs, and then submits each of them again and again.
  void Measure(Load load, const char* outcome) {
    Weir weir;
    load.jobs = Scaled(100'000);
    const double empty = BytesWritten(weir.server());
    weir.Run(load);
    AwaitQuietDisk(weir.server());
    const double before = BytesWritten(weir.server());
    if (before - empty < load.jobs * load.bytes) {
      throw std::runtime_error("this file system does not count what a process writes");
    }
    load.distinct = load.jobs;
    load.jobs *= 8;
    load.outcome = outcome;
    rate.Add(weir.Run(Unserved(load)).rate());
    written.Add(BytesWritten(weir.server()) - before);
  }

  void Show(const std::string& what, const Series& lifecycle) const {
    Compare(what, "jobs/s", {rate, lifecycle}, AtLeast(3));
    Report("Written to disk during that storm", "B", written, AtMost(0));
  }

  Series rate{"storm"};
  Series written{"Weir"};
};

}  // namespace

void Lifecycle() {
  const Load load = Jobs(500'000);
  Series rate{"Weir"};
  std::vector<Series> peers = {{"JetStream 2.9"},
                               {"JetStream 2.10"},
                               {"JetStream 2.10, synced"},
                               {"Graphile Worker"},
                               {"BullMQ"}};
  Series release{"the last release"};
  Series coordinator{"coordinator"};
  Series worker{"worker"};
  Series producer{"producer"};
  for (int round = 0; round < Rounds(); ++round) {
    {
      Weir weir;
      rate.Add(weir.Run(load).rate());
      coordinator.Add(1e6 * weir.cpu().server / load.end());
      worker.Add(1e6 * weir.cpu().workers / load.end());
      producer.Add(1e6 * weir.cpu().producer / load.end());
    }
    if (!Release().empty()) release.Add(Weir::Of(Release()).Run(load).rate());
    if (!WithPeers()) continue;
    peers[0].Add(JetStream(JetStream::kOld).Run(Jobs(150'000)).rate());
    peers[1].Add(JetStream(JetStream::kNew).Run(Jobs(150'000)).rate());
    peers[2].Add(JetStream(JetStream::kNewSynced).Run(Jobs(5'000)).rate());
    peers[3].Add(Graphile().Run(Jobs(60'000)).rate());
    peers[4].Add(BullMq().Run(Jobs(20'000)).rate());
  }
  if (!Release().empty())
    Compare("Lifecycle, against the last release", "jobs/s", {rate, release}, AtLeast(1));
  const Series old = peers[0];
  if (WithPeers()) std::ranges::sort(peers, std::greater(), &Series::Median);
  peers.insert(peers.begin(), rate);
  Compare("Lifecycle, against the fastest peer", "jobs/s", peers);
  if (WithPeers()) Compare("The same, against JetStream 2.9", "jobs/s", {rate, old}, AtLeast(3.5));
  for (const Series& cpu : {coordinator, worker, producer}) {
    Report("CPU time for a job, in Weir's " + cpu.name, "µs", {"Weir", cpu.rounds});
  }
}

void Keyed() {
  Load load = Jobs(kPlainJobs);
  load.shape = Shape::kDerived;
  load.customer_limit = 2;
  Series keyed{"keyed"};
  Series plain{"plain"};
  for (int round = 0; round < Rounds(); ++round) {
    keyed.Add(Weir(kKeyedConfig).Run(load).rate());
    plain.Add(Weir().Run(Jobs(kPlainJobs)).rate());
  }
  Compare("Derived keys, two pools and 1,000 pool keys", "jobs/s", {keyed, plain}, AtLeast(0.7));
}

void Sequences() {
  Load in_turn = Jobs(kPlainJobs);
  in_turn.sequences = Scaled(10'000);
  Load in_bursts = in_turn;
  in_bursts.burst = 50;
  Series spread{"sequences"};
  Series bursts{"sequences"};
  Series plain{"lifecycle"};
  for (int round = 0; round < Rounds(); ++round) {
    spread.Add(Weir().Run(in_turn).rate());
    plain.Add(Weir().Run(Jobs(kPlainJobs)).rate());
    bursts.Add(Weir().Run(in_bursts).rate());
  }
  Compare(fmt::format("Jobs that go round {} sequences", Pretty(in_turn.sequences)), "jobs/s",
          {spread, plain}, AtLeast(0.7));
  Compare("The same, with 50 in a row for each", "jobs/s", {bursts, plain}, AtLeast(0.7));
}

void Calls() {
  const Load load = OneByOne(25'000, 16);
  Series served{"Weir"};
  Series stored{"Weir"};
  Series echo{"gRPC echo"};
  for (int round = 0; round < Rounds(); ++round) {
    served.Add(Weir().Run(load).rate());
    stored.Add(Weir().Run(Unserved(load)).rate());
    echo.Add(Echo().Run(Unserved(load)).rate());
  }
  Compare("One job a call from 16 callers", "calls/s", {served, echo}, AtLeast(1));
  Compare("The same with no worker running the jobs", "calls/s", {stored, echo});
}

void Duplicates() {
  Storm waiting;
  Storm finished;
  Series plain{"lifecycle"};
  for (int round = 0; round < Rounds(); ++round) {
    waiting.Measure({.workers = 0}, "DUPLICATE");
    finished.Measure({.shape = Shape::kVersioned}, "UNCHANGED");
    plain.Add(Weir().Run(Jobs(kPlainJobs)).rate());
  }
  waiting.Show("Duplicates of waiting jobs", plain);
  finished.Show("Unchanged versions of finished jobs", plain);
}

void Workers() {
  Load load = Jobs(100'000);
  load.connections = Scaled(1'000);
  const std::string workers = Pretty(load.connections) + " workers";
  Series many{workers};
  Series one{"one worker"};
  Series idle{"Weir"};
  for (int round = 0; round < Rounds(); ++round) {
    one.Add(Weir().Run(Jobs(kPlainJobs)).rate());
    Weir weir;
    weir.StartWorkers(load);
    WEIR_CHECK(weir.fleet().Type("bench").workers() == load.connections);
    idle.Add(CpuPercent(weir.server(), Scaled(5'000) / 1e3));  // A heartbeat from each.
    many.Add(weir.Run(load).rate());
  }
  Compare("Lifecycle with " + workers, "jobs/s", {many, one}, AtLeast(0.7));
  Report("The coordinator's CPU with " + workers + " idle", "% of a core", idle, AtMost(5));
}

void Commands() {
  const size_t jobs = Scaled(4'000);
  Series weir{"Weir"};
  Series xargs{"`xargs -P`"};
  for (int round = 0; round < Rounds(); ++round) {
    Weir server;
    server.fleet().StartWorker("bench", {"true"}, {"--slots", "8"});
    double start = Now();
    server.Run({.jobs = jobs, .workers = 0});
    Must(server.fleet().client().Wait(jobs));
    Eventually("all have run", [&] { return server.fleet().Succeeded("bench") == jobs; });
    weir.Add(jobs / (Now() - start));
    start = Now();
    WEIR_CHECK(Process({"sh", "-c", fmt::format("seq {} | xargs -n 1 -P 8 true", jobs)}).Wait() ==
               0);
    xargs.Add(jobs / (Now() - start));
  }
  Compare("A command that does nothing, 8 at a time", "jobs/s", {weir, xargs}, AtLeast(0.7));
}

}  // namespace weir::bench

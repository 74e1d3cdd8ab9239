// The benchmarks of docs/performance.md.
#pragma once

#include "tests/bench/report.h"
#include "tests/bench/system.h"
#include "tests/bench/usage.h"

namespace weir::bench {

// From the flags.
int Rounds();
bool WithPeers();
std::string Release();  // Empty if none was given.
size_t Scaled(size_t size);

// The lifecycle's load, with about this many jobs at full scale.
inline Load Jobs(size_t count) { return {.warmup = Scaled(count / 10), .jobs = Scaled(count)}; }

inline Load Unserved(Load load) {
  load.workers = 0;
  return load;
}

inline Load OneByOne(size_t count, size_t callers, size_t pause_ms = 0) {
  Load load = Jobs(count);
  load.batch = 1;
  load.callers = callers;
  load.pause_ms = pause_ms;
  return load;
}

// throughput.cc
void Lifecycle();
void Keyed();
void Sequences();
void Calls();
void Duplicates();
void Workers();
void Commands();

// promptness.cc
void Latency();
void Permits();
void SlowSyncs();

// backlog.cc
void Soak();
void Memory();
void Restart();
void Blocked();
void Aged();

// dimensions.cc
// Submits jobs of the type "bench", as `vary` leaves them. It is given each with its number.
using Vary = std::function<void(v1::JobSpec&, size_t)>;
void FillBacklog(const Client& client, size_t count, const Vary& vary);
void Dimensions();
void Models();

// stalls.cc
// The longest that a call which does nothing had to wait while `act` ran, and until the coordinator
// was idle again.
double LongestStallMs(Weir& weir, const std::function<void()>& act);
void Stalls();

// output.cc
void ManyOutputs();

// pipelines.cc
void Flows();
void FanOut();
void Batches();
void IdleSchedules();

// signals.cc
void WaitingForSignals();

// teams.cc
void TenantPage();
void BulkCancel();
void BulkDelete();
void Awaited();
void Confined();

// cluster.cc
void Replicated();
void Failover();
void Join();
void ClusterBucket();
void ClusterSoak();
void ClusterSoakLarge();

// sdks.cc
void PythonSdk();
void TypeScriptSdk();
void Emit();

// gpus.cc
void GpuSwaps();
void GpuSkewed();
void GpuAdapters();
void GpuTexts();

// linear.cc
void Linear();

// adaptive.cc
void Adaptive();

// blobs.cc
void BlobTransfers();

// files.cc
void BigFiles();
void Rescan();

}  // namespace weir::bench

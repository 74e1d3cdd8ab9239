// The cost of a unit at each stated limit, against its cost at a tenth of the limit.
#include <atomic>
#include <latch>

#include "common/client/channel.h"
#include "common/limits.h"
#include "common/status.h"
#include "tests/bench/bench.h"

namespace weir::bench {
namespace {

// `seconds` gives the time for one unit at a size.
void CompareSizes(const std::string& what, const char* unit, size_t limit,
                  const std::function<double(size_t)>& seconds) {
  const size_t most = Scaled(limit);
  const size_t tenth = most / 10;
  Series large{fmt::format("{} {}", Pretty(most), unit)};
  Series small{fmt::format("{} {}", Pretty(tenth), unit)};
  for (int round = 0; round < Rounds(); ++round) {
    large.Add(1e6 * seconds(most));
    small.Add(1e6 * seconds(tenth));
  }
  Compare(what, "µs", {large, small}, kLinear);
}

// Requests and the whole load have the same bytes at every size.
double SecondsPerKiB(Shape shape, size_t total, size_t bytes) {
  const size_t batch = Scaled(4 * kMiB) / bytes;
  const Load load = {.warmup = batch,
                     .jobs = Scaled(total) / bytes,
                     .bytes = bytes,
                     .batch = batch,
                     .shape = shape};
  return Weir().Run(load).seconds() * kKiB / (load.jobs * bytes);
}

double SecondsPerCaller(size_t callers) {
  struct Call {
    grpc::ClientContext context;
    v1::WaitResponse response;
  };
  Weir weir;
  const Client client = weir.fleet().client();
  const uint64_t id = Must(client.Submit(RawJob("bench", ""))).id();
  const auto stub = v1::Jobs::NewStub(NewChannel(weir.fleet().address()));
  v1::WaitRequest request;
  request.set_id(id);
  std::latch answered(callers);
  std::atomic<size_t> failed = 0;
  std::vector<Call> calls(callers);

  const double start = Now();
  for (Call& call : calls) {
    stub->async()->Wait(&call.context, &request, &call.response, [&](const grpc::Status& status) {
      if (!status.ok() || call.response.job().state() != v1::Job::CANCELLED) ++failed;
      answered.count_down();
    });
  }
  // It follows those calls on one connection, so they have arrived.
  Call last;
  v1::GetResponse unused;
  stub->Get(&last.context, {}, &unused);
  Must(client.Cancel(id));
  answered.wait();
  if (failed > 0) throw std::runtime_error(fmt::format("{} callers got no answer", failed.load()));
  return (Now() - start) / callers;
}

}  // namespace

void Linear() {
  CompareSizes("Time for a KiB, by payload size", "B", kMaxPayloadBytes,
               std::bind_front(SecondsPerKiB, Shape::kPlain, 100 * kMiB));
  CompareSizes("Time for a KiB of JSON with a derived key, by its size", "B", kMaxPayloadBytes,
               std::bind_front(SecondsPerKiB, Shape::kWide, 20 * kMiB));
  CompareSizes("Time for a job, by the size of its request", "jobs", kMaxJobsPerRequest,
               [](size_t batch) {
                 Load load = Jobs(100'000);
                 load.batch = batch;
                 return 1 / Weir().Run(load).rate();
               });
  CompareSizes("Time for a waiting caller, by their number", "callers", kMaxCallers,
               SecondsPerCaller);
}

}  // namespace weir::bench

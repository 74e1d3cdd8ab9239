#include <atomic>
#include <latch>
#include <thread>

#include "common/log.h"
#include "common/status.h"
#include "tests/bench/drivers/driver.h"
#include "tests/harness/fleet.h"
#include "weir/client.h"
#include "weir/worker.h"

namespace weir::bench {
namespace {

using test::Must;

Endpoint EndpointOf(const Load& load) {
  Endpoint endpoint(load.address);
  endpoint.api_key = load.api_key;
  return endpoint;
}

v1::JobSpec JobOf(const Load& load, size_t number) {
  if (load.distinct > 0) number %= load.distinct;
  if (load.shape == Shape::kDerived || load.shape == Shape::kWide) {
    return JsonJob("bench", Payload(load, number));
  }
  v1::JobSpec job = RawJob("bench", Payload(load, number));
  load.sequences > 0 ? job.set_sequence(std::to_string(load.SequenceOf(number)))
                     : job.set_key(std::to_string(number));
  if (load.tenants > 0) job.set_tenant(std::to_string(number % load.tenants));
  if (load.shape == Shape::kVersioned) job.set_version("1");
  if (load.shape == Shape::kUrgent) {
    job.set_priority(1);
    job.add_pools("customer:" + std::to_string(number % load.customers));
  }
  return job;
}

class Submitter {
 public:
  explicit Submitter(const Load& load)
      : load_(load), client_(EndpointOf(load)), unfinished_before_(Unfinished()) {
    WEIR_CHECK(v1::Answer::Outcome_Parse(load.outcome, &outcome_));
  }

  void Submit(size_t first, size_t end) {
    std::vector<v1::JobSpec> jobs;
    jobs.reserve(end - first);
    for (size_t number = first; number < end; number += std::max<size_t>(1, load_.children)) {
      jobs.push_back(load_.children > 0 ? RawJob("parent", std::to_string(number))
                                        : JobOf(load_, number));
    }
    const v1::SubmitResponse response = Must(client_.Submit(std::move(jobs)));
    for (const v1::Answer& answer : response.answers()) {
      if (answer.outcome() != outcome_) throw std::runtime_error(answer.ShortDebugString());
    }
    last_id_ = response.answers().rbegin()->id();
    if (load_.backlog > 0 && end % (load_.backlog / 2) == 0) {
      Await(std::exchange(milestone_, last_id_.load()));
    }
  }

  // Waiting for the last job first keeps polls out of the measurement.
  bool Drained() const {
    Await(last_id_);
    return Unfinished() == unfinished_before_;
  }

 private:
  void Await(uint64_t id) const {
    const absl::Status status = id == 0 ? absl::OkStatus() : client_.Wait(id).status();
    WEIR_CHECK(status.ok() || absl::IsNotFound(status));  // It may have been swept.
  }

  uint64_t Unfinished() const {
    const v1::StatsResponse stats = Must(client_.Stats());
    uint64_t count = 0;
    for (const v1::TypeStats& type : stats.types()) {
      count += type.scheduled() + type.queued() + type.running() + type.waiting();
    }
    return count;
  }

  const Load& load_;
  const Client client_;
  const uint64_t unfinished_before_;
  v1::Answer::Outcome outcome_{};
  std::atomic<uint64_t> last_id_ = 0;
  uint64_t milestone_ = 0;
};

Producer Connect(const Load& load) {
  const auto submitter = std::make_shared<Submitter>(load);
  return {std::bind_front(&Submitter::Submit, submitter),
          std::bind_front(&Submitter::Drained, submitter)};
}

v1::Ack RunParent(const Load& load, RunningJob& job) {
  if (job.grant().has_outcomes()) {
    size_t succeeded = 0;
    const auto count = [&](const v1::Outcome& each) {
      succeeded += each.state() == v1::Job::SUCCEEDED ? 1 : 0;
    };
    WEIR_CHECK(job.ForEachOutcome(count).ok() && succeeded == load.children);
    return Succeed();
  }
  const size_t first = std::stoull(job.grant().job().raw());
  std::vector<v1::JobSpec> children;
  children.reserve(load.children);
  for (size_t i = 0; i < load.children; ++i) children.push_back(JobOf(load, first + i));
  return WaitFor(std::move(children));
}

void Work(const Load& load, Ledger& ledger) {
  ConfigureLog(Level::kWarn, /*json=*/false);
  std::latch connected(load.connections);
  const auto serve = [&](const std::stop_token& stop) {
    std::once_flag once;
    Worker worker(
        {.endpoint = EndpointOf(load),
         .slots = static_cast<uint32_t>(load.limit),
         .on_lease = [&](auto) { std::call_once(once, [&] { connected.count_down(); }); }});
    worker.Handle("bench", [&](const v1::Grant& grant, const std::stop_token&) {
      ledger.Run((grant.job().has_json() ? grant.job().json() : grant.job().raw()).c_str());
      return Succeed();
    });
    if (load.children > 0) {
      worker.HandleJobs("parent", [&](RunningJob& job) { return RunParent(load, job); });
    }
    if (load.api_key.empty()) {
      worker.Handle("ingest", [](const v1::Grant&, const std::stop_token&) { return Succeed(); });
    }
    WEIR_CHECK(worker.Run(stop).ok());
  };
  std::vector<std::jthread> workers(load.connections);
  for (std::jthread& worker : workers) worker = std::jthread(serve);
  connected.wait();
  ServeUntilStopped();
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  weir::bench::Drive(argc, argv, weir::bench::Connect, weir::bench::Work);
}

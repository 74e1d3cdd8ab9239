#include "tests/sim/run.h"

#include <array>
#include <vector>

#include "tests/sim/checker.h"
#include "tests/sim/clients.h"
#include "tests/sim/cluster/drills.h"
#include "tests/sim/faults.h"
#include "tests/sim/operators.h"
#include "tests/sim/steady_stream.h"
#include "tests/sim/testbed.h"

namespace weir::sim {
namespace {

class Run {
 public:
  explicit Run(World& world) : world_(world) {}

  bool Has(Only wanted) const {
    if (wanted == Only::kCluster) return menu_.cluster();
    if (wanted == Only::kResources) return menu_.resources() && IsPlain();
    if (wanted == Only::kBatches) return menu_.batches() && IsPlain();
    if (wanted == Only::kSignals) return menu_.signals();
    if (wanted == Only::kOutput) return menu_.output();
    if (wanted == Only::kSequences) return menu_.sequences();
    return wanted == Only::kAny || (wanted == Only::kQuick ? menu_.quick() : menu_.deploys());
  }

  void Storm() {
    for (Worker*& worker : bed_.fleet) bed_.Replace(worker);
    if (menu_.quick()) return QuickStorm();
    // Only a long backlog passes a job over often enough for it to make a reservation.
    bed_.Scatter(world_.OneIn(12) ? 150 : 10 + world_.Below(30), [this] { clients_.Submit(); });
    if (menu_.resources() || menu_.batches())
      bed_.Scatter(world_.Below(4), [this] { clients_.SubmitAlike(); });
    bed_.Scatter(world_.Below(8), [this] { bed_.Hold(); });
    clients_.ScatterCalls();
    operators_.ScatterChanges();
    faults_.Scatter();
    if (menu_.pipelines()) {
      clients_.ScatterAbandoned();
      operators_.ScatterSchedules();
    }
    if (menu_.teams()) clients_.ScatterTeams();
    if (menu_.deploys()) clients_.ScatterDeploys();
    if (menu_.signals()) clients_.ScatterSignals();
    if (menu_.sequences()) bed_.Scatter(world_.Below(6), [this] { clients_.Unblock(); });
    world_.RunFor(kStorm);
  }

  void Heal() {
    world_.healed = true;
    world_.Trace("the faults end");
    // Until then, submissions may be waiting that the checker knows nothing of.
    Drain(world_.now() + kLongestStall);
    if (auto* checker = dynamic_cast<Checker*>(bed_.checker.get());
        checker != nullptr && menu_.resources() && world_.OneIn(3)) {
      SteadyStream(*checker);
    }
    if (bed_.cluster == nullptr) return;
    RunDrill(world_, *bed_.cluster, bed_.fleet, [this] {
      std::vector<v1::JobSpec> jobs(5);
      for (v1::JobSpec& job : jobs)
        *(job = menu_.NewJob()).mutable_timeout() = ToProto(Duration(1h));
      host_.Submit(jobs, 0, {});
    });
    Drain(world_.now());
    bed_.cluster->Rest();
  }

  void ShutDown() {
    bed_.readers.AwaitEnds();
    clients_.Unblock();  // A failure keeps its place even with nobody behind it.
    bed_.shutting_down = true;
    for (Worker& worker : bed_.workers) worker.Drain(30s);
    world_.RunFor(3h);
    // The first round has something to say, so in the second the checker asks for fresh Stats.
    for (int round = 0; round < 2; ++round) {
      host_.Call(v1::StatsRequest());
      world_.RunFor(1s);
    }
    Require(bed_.checker->IsDrained(), Rule::kNoLeakOrIdle, "a job or permit outlasts the fleet");
    bed_.checker->CheckNothingIsLeft();
    host_.CheckAtRest();
  }

 private:
  bool IsPlain() const { return !menu_.quick() && !menu_.pipelines(); }

  void Drain(Time soonest) {
    // A tick's job that is retried by hand waits until the wall clock is at its `at` again.
    const Time end = world_.now() + 10min + (menu_.pipelines() ? faults_.set_back() : Duration());
    do {
      Require(world_.now() < end, Rule::kNoLeakOrIdle, "the jobs and permits never drain");
      // Each time, because the coordinator may still be down.
      operators_.UndoChanges();
      for (Worker* worker : bed_.fleet) {  // Some jobs have waited for a larger one.
        if (worker->capacity() > 0 && worker->capacity() < kAmpleCapacity) worker->Drain(30s);
      }
      if (menu_.pipelines()) operators_.EndSchedules();
      clients_.Unblock();
      world_.RunFor(4s);
    } while (world_.now() < soonest || !host_.IsUp() || !bed_.checker->IsDrained());
  }

  void SteadyStream(const Checker& checker) {
    bed_.shutting_down = true;  // Only the stream's own workers are to serve it.
    operators_.UndoChanges();   // The coordinator may have been down each time that Drain tried.
    for (Worker* worker : bed_.fleet) worker->Drain(30s);
    const size_t first = bed_.workers.size();
    RunSteadyStream(world_, host_, checker, *menu_.NewConfig(), [this](v1::Hello offer) {
      offer.MergeFrom(bed_.Hello("s"));
      bed_.AddWorker(offer, std::nullopt, kSteadyPace);
    });
    for (size_t i = first; i < bed_.workers.size(); ++i) bed_.workers[i].Drain(30s);
    bed_.shutting_down = false;
    for (Worker*& worker : bed_.fleet) bed_.Replace(worker);
    Drain(world_.now() + 5s);
  }

  void QuickStorm() {
    // Half of these runs aim at the moments when the disk knows less than a worker does.
    host_.OnEarlyGrant([this, odds = world_.Pick(std::array{0, 0, 5, 30})] {
      if (world_.OneIn(odds)) world_.After(world_.Between(0s, 40ms), [this] { faults_.Crash(); });
    });
    bed_.Scatter(15 + world_.Below(15), [this] {
      std::vector<v1::JobSpec> jobs(1 + world_.Below(world_.OneIn(8) ? 120 : 30));
      for (v1::JobSpec& job : jobs) job = menu_.NewJob();
      host_.Submit(jobs, 0, {});
      // While they run.
      world_.After(world_.Between(0s, 300ms),
                   [this] { world_.OneIn(5) ? faults_.Crash() : bed_.CancelOne(); });
      world_.After(world_.Between(0s, 300ms), [this, job = world_.Pick(jobs)]() mutable {
        if (job.type() != "replace") return;
        job.set_json(menu_.NewJob().json());
        host_.Submit({job}, 0, {});
      });
    });
    operators_.ScatterPauses();
    faults_.Scatter();
    world_.RunFor(kStorm);
  }

  World& world_;
  Testbed bed_{world_};
  Menu& menu_ = bed_.menu;
  Host& host_ = *bed_.host;
  Clients clients_{bed_};
  Operators operators_{bed_};
  Faults faults_{bed_};
};

}  // namespace

void Simulate(World& world, Only only) {
  Run run(world);
  if (!run.Has(only)) return;
  run.Storm();
  run.Heal();
  run.ShutDown();
}

}  // namespace weir::sim

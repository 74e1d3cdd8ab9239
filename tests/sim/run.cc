#include "tests/sim/run.h"

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/limits.h"
#include "tests/sim/checker.h"
#include "tests/sim/cluster/cluster.h"
#include "tests/sim/cluster/drills.h"
#include "tests/sim/lone.h"
#include "tests/sim/menu.h"
#include "tests/sim/network.h"
#include "tests/sim/pipeline_checker.h"
#include "tests/sim/steady_stream.h"
#include "tests/sim/work_checker.h"
#include "tests/sim/worker.h"

namespace weir::sim {
namespace {

constexpr Duration kStorm = 20s;

class Run {
 public:
  explicit Run(World& world) : world_(world) {}

  bool Has(Only wanted) const {
    if (wanted == Only::kCluster) return menu_.cluster();
    if (wanted == Only::kResources) return menu_.resources() && IsPlain();
    if (wanted == Only::kBatches) return menu_.batches() && IsPlain();
    return wanted == Only::kAny || (wanted == Only::kQuick ? menu_.quick() : menu_.deploys());
  }

  void Storm() {
    for (Worker*& worker : fleet_) Replace(worker);
    if (menu_.quick()) return QuickStorm();
    // Only a long backlog passes a job over often enough for it to make a reservation.
    Scatter(world_.OneIn(12) ? 150 : 10 + world_.Below(30), [this] { Submit(); });
    if (menu_.resources() || menu_.batches()) Scatter(world_.Below(4), [this] { SubmitAlike(); });
    Scatter(world_.Below(8), [this] { Hold(); });
    ScatterClients();
    ScatterOperators();
    ScatterFaults();
    if (menu_.pipelines()) ScatterPipelines();
    if (menu_.teams()) ScatterTeams();
    if (menu_.deploys()) ScatterDeploys();
    world_.RunFor(kStorm);
  }

  void Heal() {
    world_.healed = true;
    world_.Trace("the faults end");
    // Until then, submissions may be waiting that the checker knows nothing of.
    Drain(world_.now() + kLongestStall);
    if (auto* checker = dynamic_cast<Checker*>(checker_.get());
        checker != nullptr && menu_.resources() && world_.OneIn(3)) {
      SteadyStream(*checker);
    }
    if (cluster_ == nullptr) return;
    RunDrill(world_, *cluster_, fleet_, [this] {
      std::vector<v1::JobSpec> jobs(5);
      for (v1::JobSpec& job : jobs)
        *(job = menu_.NewJob()).mutable_timeout() = ToProto(Duration(1h));
      host_.Submit(jobs, 0, {});
    });
    Drain(world_.now());
    cluster_->Rest();
  }

  void ShutDown() {
    shutting_down_ = true;
    for (Worker& worker : workers_) worker.Drain(30s);
    world_.RunFor(3h);
    // The first round has something to say, so in the second the checker asks for fresh Stats.
    for (int round = 0; round < 2; ++round) {
      host_.Call(v1::StatsRequest());
      world_.RunFor(1s);
    }
    Require(checker_->IsDrained(), Rule::kNoLeakOrIdle, "a job or permit outlasts the fleet");
    checker_->CheckNothingIsLeft();
    host_.CheckAtRest();
  }

 private:
  bool IsPlain() const { return !menu_.quick() && !menu_.pipelines(); }

  void Drain(Time soonest) {
    // A tick's job that is retried by hand waits until the wall clock is at its `at` again.
    const Time end = world_.now() + 10min + (menu_.pipelines() ? set_back_ : Duration());
    do {
      Require(world_.now() < end, Rule::kNoLeakOrIdle, "the jobs and permits never drain");
      // Each time, because the coordinator may still be down.
      for (const char* pool : kPools) host_.Call(Pause(pool, /*pool=*/true, false));
      for (const char* type : kTypes) host_.Call(Pause(type, /*pool=*/false, false));
      for (const auto& [pool, key] : changed_) host_.Call(Reset(pool, key));
      for (Worker* worker : fleet_) {  // Some jobs have waited for a larger one.
        if (worker->capacity() > 0 && worker->capacity() < kAmpleCapacity) worker->Drain(30s);
      }
      if (menu_.pipelines()) EndSchedules();
      world_.RunFor(4s);
    } while (world_.now() < soonest || !host_.IsUp() || !checker_->IsDrained());
  }

  void SteadyStream(const Checker& checker) {
    shutting_down_ = true;  // Only the stream's own workers are to serve it.
    for (Worker* worker : fleet_) worker->Drain(30s);
    const size_t first = workers_.size();
    RunSteadyStream(world_, host_, checker, *menu_.NewConfig(), [this](v1::Hello offer) {
      offer.MergeFrom(Hello("s"));
      workers_.emplace_back(world_, host_, *checker_, menu_, offer, std::nullopt, kSteadyPace);
    });
    for (size_t i = first; i < workers_.size(); ++i) workers_[i].Drain(30s);
    shutting_down_ = false;
    for (Worker*& worker : fleet_) Replace(worker);
    Drain(world_.now() + 5s);
  }

  void QuickStorm() {
    // Half of these runs aim at the moments when the disk knows less than a worker does.
    host_.OnEarlyGrant([this, odds = world_.Pick(std::array{0, 0, 5, 30})] {
      if (world_.OneIn(odds)) world_.After(world_.Between(0s, 40ms), [this] { Crash(); });
    });
    Scatter(15 + world_.Below(15), [this] {
      std::vector<v1::JobSpec> jobs(1 + world_.Below(world_.OneIn(8) ? 120 : 30));
      for (v1::JobSpec& job : jobs) job = menu_.NewJob();
      host_.Submit(jobs, 0, {});
      // While they run.
      world_.After(world_.Between(0s, 300ms), [this] { world_.OneIn(5) ? Crash() : CancelOne(); });
      world_.After(world_.Between(0s, 300ms), [this, job = world_.Pick(jobs)]() mutable {
        if (job.type() != "replace") return;
        job.set_json(menu_.NewJob().json());
        host_.Submit({job}, 0, {});
      });
    });
    ScatterPauses();
    ScatterFaults();
    world_.RunFor(kStorm);
  }

  void Crash() {
    if (world_.healed || !host_.IsUp()) return;
    if (cluster_ != nullptr && world_.OneIn(2)) {
      cluster_->Disturb(world_.Between(1s, 5s));
    } else {
      world_.OneIn(5) ? host_.Restart() : host_.CutPower();
    }
    Worker& worker = *world_.Pick(fleet_);
    if (world_.OneIn(3) && !worker.gone()) worker.Kill(world_.OneIn(2));
    if (world_.OneIn(2)) worker.Partition(true, true, Outage());
    for (uint32_t i = world_.Below(10); i > 0; --i)
      world_.After(world_.Between(0s, 2s), [this] { CancelOne(); });
  }

  void CancelOne() {
    v1::CancelRequest request;
    request.set_id(RecentJob());
    host_.Call(request);
  }

  // Has `event` happen `times` times during the storm.
  void Scatter(uint32_t times, const std::function<void()>& event) {
    for (; times > 0; --times) world_.At(Time(world_.Between(0s, kStorm)), event);
  }

  // Up to `most` times, in half of all runs.
  void Sometimes(std::string_view name, uint32_t most, const std::function<void()>& fault) {
    Scatter(world_.OneIn(2) ? 0 : 1 + world_.Below(most), [this, name, fault] {
      world_.Fault(name);
      fault();
    });
  }

  void ScatterClients() {
    Scatter(world_.Below(15), [this] {
      v1::WaitRequest request;
      request.set_id(RecentJob());
      host_.Call(request, world_.Between(0s, 20s), menu_.NewCaller());
    });
    for (const bool force : {false, true}) {
      Sometimes(force ? "forced cancels" : "cancels", force ? 4 : 15, [this, force] {
        v1::CancelRequest request;
        request.set_id(RecentJob());
        request.set_force(force);
        host_.Call(request, {}, force ? core::Caller() : menu_.NewCaller());
      });
    }
    Sometimes("retries", 25, [this] {
      v1::RetryRequest request;
      request.set_id(RecentJob());
      request.set_from_start(menu_.deploys() && world_.OneIn(3));
      host_.Call(request, {}, menu_.NewCaller());
    });
  }

  void ScatterDeploys() {
    host_.StartSweeping();
    Scatter(world_.Below(8), [this] {
      if (Worker& worker = *world_.Pick(fleet_); !worker.gone()) worker.Drain(3s);
    });
    Scatter(world_.Below(10), [this] {
      const v1::Blob blob = BlobNamed(fmt::format("upload-{}", ++uploads_));
      host_.Upload(blob, [this, blob] {
        for (uint32_t jobs = world_.Below(4); jobs > 0; --jobs)
          world_.After(world_.Between(0s, 3s), [this, blob] { SubmitBlob(blob); });
      });
    });
    // One job again and again, for the cache.
    Scatter(world_.Below(20), [this, job = menu_.NewJob()]() mutable {
      job.set_type("join");
      job.clear_version();
      job.set_revision(world_.Pick(kRevisions));
      job.set_fresh(world_.OneIn(6));
      host_.Submit({job}, 0, {});
    });
    // Often enough to catch children whose parents still wait.
    Sometimes("retries of a whole type", 40, [this] {
      v1::RetryRequest request;
      request.mutable_filter()->set_type("allow");
      host_.Call(request);
    });
    // Only jobs that the checker has seen, or it could not tell what became of them.
    Sometimes("deletions", 20, [this] {
      v1::DeleteRequest request;
      request.set_id(RecentJob());
      if (world_.OneIn(8)) {
        request.mutable_filter()->set_min_id(RecentJob());
        request.mutable_filter()->set_max_id(host_.last_id());
      }
      if (host_.last_id() > 0) host_.Call(request, {}, menu_.NewCaller());
    });
  }

  void SubmitBlob(const v1::Blob& blob) {
    v1::JobSpec job = menu_.NewJob();
    *job.mutable_blob() = blob;
    if (!world_.healed)
      host_.Submit({job}, 0, world_.OneIn(4) ? menu_.NewCaller() : core::Caller());
  }

  void ScatterTeams() {
    Scatter(world_.Below(15), [this] {
      v1::GetRequest request;
      request.set_id(RecentJob());
      host_.Call(request, {}, menu_.NewCaller());
    });
    Scatter(world_.Below(5), [this] { host_.Call(v1::ListRequest(), {}, menu_.NewCaller()); });
    Sometimes("bulk cancels", 2, [this] {
      v1::CancelRequest request;
      request.mutable_filter()->set_min_id(RecentJob());
      host_.Call(request, {}, menu_.NewCaller());
    });
    Sometimes("bulk retries", 2, [this] {
      v1::RetryRequest request;
      request.mutable_filter()->set_min_id(RecentJob());
      host_.Call(request, {}, menu_.NewCaller());
    });
  }

  void ScatterPipelines() {
    Scatter(world_.Below(8),
            [this] { host_.CallAndGiveUp(menu_.NewJob(), world_.Between(0s, 5s)); });
    for (const char* name : kSchedules) {
      Scatter(world_.Below(3), [this, name] {
        v1::SetScheduleRequest request;
        request.set_name(name);
        *request.mutable_config() = menu_.NewSchedule(name);
        host_.Call(request);
      });
    }
    Sometimes("schedule pauses", 3, [this] {
      const char* name = world_.Pick(kSchedules);
      Control(name, v1::ControlScheduleRequest::PAUSE);
      world_.After(Outage(), [this, name] { Control(name, v1::ControlScheduleRequest::RESUME); });
    });
  }

  void Control(const char* name, v1::ControlScheduleRequest::Action action) {
    v1::ControlScheduleRequest request;
    request.set_name(name);
    request.set_action(action);
    host_.Call(request);
  }

  // They first tick for a while with nothing going wrong.
  void EndSchedules() {
    const bool remove = world_.now() > Time(kStorm + 3 * kTickEvery);
    for (const char* name : kSchedules) {
      Control(name,
              remove ? v1::ControlScheduleRequest::REMOVE : v1::ControlScheduleRequest::RESUME);
    }
  }

  void ScatterPauses() {
    Sometimes("pauses", 3, [this] {
      const bool pool = world_.OneIn(2);
      const char* name = pool ? world_.Pick(kPools) : world_.Pick(kTypes);
      host_.Call(Pause(name, pool, true));
      world_.After(world_.Between(0s, 8s), [=, this] { host_.Call(Pause(name, pool, false)); });
    });
  }

  void ScatterOperators() {
    Sometimes("limit changes", 10, [this] {
      const v1::SetPoolRequest request = menu_.NewPoolSetting();
      changed_.emplace(request.name(), request.key());
      world_.OneIn(4) ? host_.Call(Reset(request.name(), request.key())) : host_.Call(request);
    });
    ScatterPauses();
    Sometimes("releases", 6, [this] {
      v1::ReleaseRequest request;
      request.set_token(checker_->last_token() - world_.Below(4));
      request.set_force(world_.OneIn(3));
      host_.Call(request);
    });
    Sometimes("config changes", 6, [this] { host_.EditConfig(menu_.NewConfig()); });
  }

  void ScatterFaults() {
    Scatter(world_.Below(3), [this] { host_.CutPower(); });
    Scatter(world_.Below(2), [this] { host_.Restart(); });
    if (cluster_ != nullptr) Scatter(world_.Below(6), [this] { cluster_->Disturb(Outage()); });
    Sometimes("wall clock steps", 4, [this] {
      const Duration step = world_.Pick(std::array<Duration, 6>{-1h, -1min, -5s, 5s, 1min, 1h});
      set_back_ += step < 0s || cluster_ != nullptr ? std::chrono::abs(step) : 0s;
      host_.StepWallClock(step);
    });
    Sometimes("full disks", 2, [this] {
      host_.SetDiskFull(true);
      world_.After(Outage(), [this] { host_.SetDiskFull(false); });
    });
    Sometimes("full memories", 2, [this] {
      host_.SetMemoryFull(true);
      // Otherwise all must drain while it stays full.
      if (!world_.OneIn(4)) world_.After(Outage(), [this] { host_.SetMemoryFull(false); });
    });
    Befall("broken streams", 10, [](Worker& worker) { worker.BreakStream(); });
    Befall("forged acks", 10, [](Worker& worker) { worker.SendStaleAck(); });
    Befall("worker freezes", 3, [this](Worker& worker) { worker.Freeze(Outage()); });
    Befall("worker deaths", 3, [this](Worker& worker) { worker.Kill(world_.OneIn(2)); });
    Befall("broken workers", 2, [](Worker& worker) { worker.Break(); });
    Befall("drains", 3, [this](Worker& worker) { worker.Drain(world_.Between(0s, 3s)); });
    Befall("partitions", 2, [this](Worker& worker) { worker.Partition(true, true, Outage()); });
    Befall("one-way partitions", 4, [this](Worker& worker) {
      const bool up = world_.OneIn(2);
      worker.Partition(up, !up, Outage());
    });
  }

  // As Sometimes, to any worker or holder.
  void Befall(std::string_view name, uint32_t most, const std::function<void(Worker&)>& fault) {
    Scatter(world_.OneIn(2) ? 0 : 1 + world_.Below(most), [this, name, fault] {
      std::vector<Worker*> present;
      for (Worker& worker : workers_) {
        if (!worker.gone()) present.push_back(&worker);
      }
      if (present.empty()) return;
      Worker& victim = *world_.Pick(present);
      world_.Fault(name, victim.name());
      fault(victim);
    });
  }

  void Submit() {
    std::vector<v1::JobSpec> jobs(1 + world_.Below(3));
    for (uint32_t i = 0; i < jobs.size(); ++i) {
      jobs[i] = menu_.NewJob();
      if (!menu_.pipelines() || !world_.OneIn(3)) continue;
      i > 0 ? jobs[i].add_after_positions(world_.Below(i)) : jobs[i].add_after(RecentJob());
      if (world_.OneIn(3)) jobs[i].add_after(RecentJob());
      jobs[i].set_even_if_failed(world_.OneIn(2));
    }
    if (menu_.teams() && world_.OneIn(3)) {
      const auto send = [this, jobs, from = menu_.NewCaller(), id = world_.Below(UINT64_MAX)] {
        if (!shutting_down_) host_.Submit(jobs, 0, from, core::Digest{id, id});
      };
      send();
      return world_.After(world_.Between(1ms, 5s), send);
    }
    host_.Submit(std::move(jobs), world_.OneIn(20) ? 2 * kMaxUncommittedBytes : 0,
                 menu_.NewCaller());
  }

  // Jobs that could share a batch or a loaded model, if they were not of two kinds.
  void SubmitAlike() {
    const std::array kinds = {menu_.NewJob(), menu_.NewJob()};
    std::vector<v1::JobSpec> jobs(3 + world_.Below(8));
    for (v1::JobSpec& job : jobs) {
      job = world_.Pick(kinds);
      job.set_key(fmt::format("alike-{}", ++alike_));
      job.set_tenant(world_.OneIn(3) ? kTenants[1] : "");
      for (std::string& claim : *job.mutable_pools()) {
        if (claim.starts_with("own")) claim = world_.OneIn(2) ? "own" : "own=2";
      }
    }
    host_.Submit(std::move(jobs), 0, {});
  }

  void Hold() {
    workers_.emplace_back(world_, host_, *checker_, menu_, Hello("h"), menu_.NewPermit(), pace_);
  }

  // Keeps a worker in this place of the fleet, as a supervisor would. The first serves every type.
  void Replace(Worker*& worker) {
    if (shutting_down_) return;
    if (worker == nullptr || worker->gone()) {
      v1::Hello hello = Hello("w");
      hello.set_slots(1 + world_.Below(4));
      for (const char* type : kTypes) {
        if (&worker == &fleet_.front() || world_.OneIn(2)) hello.add_types(type);
      }
      if (menu_.teams() && &worker == &fleet_.front()) hello.add_types(kReportType);
      if (hello.types().empty()) hello.add_types(world_.Pick(kTypes));
      if (menu_.pipelines() && (&worker == &fleet_.front() || world_.OneIn(2))) {
        *hello.mutable_waiting_types() = hello.types();
        hello.set_reads_blobs(true);
        const char* revision = menu_.deploys() ? world_.Pick(kRevisions) : "";
        for (const std::string& type : hello.types()) (*hello.mutable_revisions())[type] = revision;
      }
      if (menu_.batches() && !world_.OneIn(4)) *hello.mutable_batch_types() = hello.types();
      if (menu_.resources()) hello.set_capacity(menu_.NewCapacity());
      if (menu_.resources() && !world_.OneIn(3)) hello.mutable_loaded();
      worker = &workers_.emplace_back(world_, host_, *checker_, menu_, hello, std::nullopt, pace_);
    }
    world_.After(world_.Between(1s, 4s), [this, &worker] { Replace(worker); });
  }

  v1::Hello Hello(const char* prefix) const {
    v1::Hello hello;
    hello.set_instance(prefix + std::to_string(workers_.size() + 1));
    hello.set_name(hello.instance());
    return hello;
  }

  static v1::SetPausedRequest Pause(const char* name, bool pool, bool paused) {
    v1::SetPausedRequest request;
    pool ? request.set_pool(name) : request.set_type(name);
    request.set_paused(paused);
    return request;
  }

  static v1::ResetPoolRequest Reset(const std::string& pool, const std::string& key) {
    v1::ResetPoolRequest request;
    request.set_name(pool);
    request.set_key(key);
    return request;
  }

  std::unique_ptr<Observer> NewChecker() {
    if (menu_.quick()) return std::make_unique<WorkChecker>(world_, first_config_);
    if (menu_.pipelines())
      return std::make_unique<PipelineChecker>(world_, menu_.teams(), menu_.deploys());
    return std::make_unique<Checker>(world_);
  }

  std::unique_ptr<Host> NewHost() {
    Setting setting{world_, *checker_, first_config_, Share(), menu_.cluster()};
    if (menu_.cluster()) return std::make_unique<Cluster>(std::move(setting));
    return std::make_unique<Lone>(std::move(setting));
  }

  // A small one cuts every piece of work into steps. Checker alone needs each done in its round.
  uint64_t Share() {
    const bool small = (menu_.quick() || menu_.pipelines()) && world_.OneIn(2);
    return small ? world_.Pick(std::array{1, 50, 1'000}) : kVisitsInShare;
  }

  uint64_t RecentJob() {
    return std::max<int64_t>(1, int64_t{1} * host_.last_id() - world_.Below(15));
  }
  Duration Outage() { return world_.Between(100ms, world_.OneIn(2) ? 3s : 15s); }

  World& world_;
  Menu menu_{world_, /*pipelines=*/world_.OneIn(3)};
  const Duration pace_ = menu_.quick() ? world_.Between(2ms, 20ms) : world_.Between(50ms, 800ms);
  const ConfigPtr first_config_ = menu_.NewConfig();
  const std::unique_ptr<Observer> checker_ = NewChecker();
  const std::unique_ptr<Host> own_host_ = NewHost();
  Host& host_ = *own_host_;
  Cluster* const cluster_ = dynamic_cast<Cluster*>(&host_);
  std::deque<Worker> workers_;
  std::vector<Worker*> fleet_ = std::vector<Worker*>(1 + world_.Below(3));
  Duration set_back_{};
  std::set<std::pair<std::string, std::string>> changed_;  // Pools and their keys.
  uint32_t alike_ = 0;
  uint32_t uploads_ = 0;
  bool shutting_down_ = false;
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

#include "tests/sim/cluster/drills.h"

#include <utility>

namespace weir::sim {
namespace {

class Drill {
 public:
  Drill(World& world, Cluster& cluster, const std::function<void()>& submit)
      : world_(world), cluster_(cluster), submit_(submit) {}

  void EtcdAway(const std::vector<Worker*>& fleet) {
    const Time over = world_.now() + world_.Between(15s, world_.OneIn(20) ? 5min : 25s);
    for (Worker* worker : fleet) worker->WorkUntil(over + 3s);
    submit_();
    world_.RunFor(world_.Between(1s, 3s));
    const auto lapses = [fleet] {
      uint64_t sum = 0;
      for (const Worker* worker : fleet) sum += worker->lapses();
      return sum;
    };
    const uint64_t before = lapses();
    world_.Fault("drills with etcd away");
    etcd_.away_until = over;
    world_.RunFor(over + 3s - world_.now());
    Require(lapses() == before, Rule::kNoLeakOrIdle,
            "a running job loses its lease, though only etcd is away");
  }

  void AllDown() {
    for (Replica& replica : cluster_.replicas()) replica.wall_ahead = leader_.wall_ahead;
    submit_();
    world_.RunFor(1s);
    const Duration before = ClockOf(leader_);
    world_.Fault("drills with all replicas down");
    for (Replica& replica : cluster_.replicas()) replica.Kill();
    world_.RunFor(world_.Between(3s, 1min));
    for (Replica& replica : cluster_.replicas()) replica.Start();
    CheckClock(before, "while all replicas are down");
  }

  void SkewedStandbys() {
    const Duration before = ClockOf(leader_);
    world_.Fault("drills with skewed standbys");
    for (Replica& replica : cluster_.replicas()) {
      if (&replica != &leader_) replica.wall_ahead = leader_.wall_ahead + world_.Between(5s, 1h);
    }
    submit_();
    world_.RunFor(1s);
    leader_.Kill();
    world_.Run(world_.now() + 1min, [this] { return cluster_.IsUp(); });
    leader_.Start();
    CheckClock(before, "when a skewed host takes over");
  }

  // One standby has missed all that the snapshot lacks. No append may succeed, so no id is reused.
  void OldEtcd() {
    Replica& stale = *cluster_.Find(leader_.address() == "a" ? "b" : "a");
    stale.Kill();
    Etcd::Data other = etcd_.data;
    submit_();
    world_.RunFor(2s);
    if (other.head.index() < leader_.stored_index()) {
      world_.Fault("drills with an old etcd");
      for (Replica& replica : cluster_.replicas()) {
        if (&replica == &stale || world_.OneIn(2)) replica.Kill();
      }
      SwapEtcd(other);
      for (Replica& replica : cluster_.replicas())
        world_.After(world_.Between(0s, 500ms), [&replica] { replica.Start(); });
      world_.RunFor(5s);
      for (Replica& replica : cluster_.replicas()) replica.Kill();
      SwapEtcd(other);
    }
    for (Replica& replica : cluster_.replicas()) replica.Start();
  }

 private:
  // Less the true time.
  static Duration ClockOf(const Replica& leader) {
    return leader.steady_ahead + leader.process()->core().ahead();
  }

  void CheckClock(Duration before, std::string_view when) {
    const Duration gain = ClockOf(cluster_.AwaitWhole()) - before;
    // The core follows the wall clock only to within a second.
    Require(std::chrono::abs(gain) < 1500ms, gain > 0s ? Rule::kLimitHolds : Rule::kNoLeakOrIdle,
            "the core's clock {} {} {}", gain > 0s ? "gains" : "loses",
            FormatDuration(std::chrono::abs(gain)), when);
  }

  void SwapEtcd(Etcd::Data& other) {
    etcd_.away_until = world_.now() + 200ms;
    world_.RunFor(100ms);
    std::swap(etcd_.data, other);
    etcd_.restored = !etcd_.restored;
  }

  World& world_;
  Cluster& cluster_;
  const std::function<void()>& submit_;
  Etcd& etcd_ = cluster_.etcd();
  Replica& leader_ = cluster_.AwaitWhole();
};

}  // namespace

void RunDrill(World& world, Cluster& cluster, const std::vector<Worker*>& fleet,
              const std::function<void()>& submit) {
  Drill drill(world, cluster, submit);
  switch (world.Below(4)) {
    case 0:
      return drill.EtcdAway(fleet);
    case 1:
      return drill.AllDown();
    case 2:
      return drill.SkewedStandbys();
    default:
      return drill.OldEtcd();
  }
}

}  // namespace weir::sim

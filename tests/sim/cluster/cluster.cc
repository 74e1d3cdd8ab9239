#include "tests/sim/cluster/cluster.h"

#include <algorithm>
#include <array>
#include <utility>

namespace weir::sim {

Cluster::Cluster(Setting setting) : Host(std::move(setting)) {
  etcd_.on_claim = [this] { OnClaim(); };
  const Duration skew = world_.Pick(std::array<Duration, 4>{0s, 0s, 5s, 1min});
  for (const char* address : {"a", "b", "c"}) {
    Replica& replica = replicas_.emplace_back(world_, *this, etcd_, address);
    replica.wall_ahead += world_.Between(0s, skew);
    replica.Start();
  }
}

Replica* Cluster::Find(const std::string& address) {
  const auto found = std::ranges::find(replicas_, address, &Replica::address);
  return found == replicas_.end() ? nullptr : &*found;
}

void Cluster::OnClaim() {
  world_.Count("terms");
  const std::shared_ptr<Flight> last = std::exchange(etcd_.last_landed, nullptr);
  if (followed_ == nullptr) return;
  const bool durable = last && !last->announced;
  if (durable) world_.Count("commits durable but unannounced");
  if (followed_->alive()) world_.Count("leaders deposed while alive");
  std::exchange(followed_, nullptr)->Depose(durable);
}

Process& Cluster::Serve(Replica& replica, uint64_t term, const core::JournalTime& time) {
  Require(served_at_.emplace(term, world_.now()).second, Rule::kLimitHolds,
          "term {} has two leaders", term);
  Process& process = processes_.emplace_back(setting_, replica, time);
  if (term == etcd_.data.head.term()) {
    latest_ = followed_ = &process;
  } else {
    process.Depose(/*durable=*/false);
  }
  process.Wake();
  return process;
}

Time Cluster::SucceededAt(uint64_t term) const {
  Time first = kNever;
  for (auto later = served_at_.upper_bound(term); later != served_at_.end(); ++later)
    first = std::min(first, later->second);
  return first;
}

void Cluster::Accept(Connection& connection, bool holder, std::optional<v1::PermitSpec> permit) {
  Process* const process = replicas_[world_.Below(replicas_.size())].process();
  process != nullptr ? process->Accept(connection, holder, std::move(permit))
                     : Host::Accept(connection, holder, std::move(permit));
}

Replica& Cluster::Victim() {
  Replica* const leader = Find(etcd_.data.head.leader());
  return leader != nullptr && world_.OneIn(2) ? *leader : replicas_[world_.Below(replicas_.size())];
}

void Cluster::KillFor(Replica& replica, Duration length) {
  if (!replica.IsUp()) return;
  replica.Kill();
  world_.After(length, [&replica] { replica.Start(); });
}

void Cluster::CutPower() {
  if (!IsUp()) return;
  world_.Fault("power cuts");
  KillFor(dynamic_cast<Replica&>(latest_->site()), world_.Between(1ms, world_.OneIn(4) ? 15s : 1s));
}

void Cluster::Restart() {
  if (!IsUp()) return;
  world_.Fault("hand-overs");
  latest_->Close();
}

// It returns, off the roster, just as the others lose etcd.
void Cluster::ForgetFor(Replica& replica, Duration length) {
  KillFor(replica, length);
  etcd_.data.members.erase(replica.address());
  if (world_.OneIn(2)) return;
  world_.After(length, [this, &replica] {
    for (Replica& other : replicas_) {
      if (&other != &replica && !world_.healed) other.link.cut_until = world_.now() + 10s;
    }
  });
}

void Cluster::Disturb(Duration length) {
  Replica& victim = Victim();
  const auto prolong = [&](Time& until, std::string_view fault, std::string_view whom) {
    world_.Fault(fault, whom);
    until = std::max(until, world_.now() + length);
  };
  switch (world_.Below(9)) {
    case 0:
      return prolong(etcd_.away_until, "outages of etcd", "");
    case 1:
      return prolong(etcd_.slow_until, "slow spells of etcd", "");
    case 2:
      return prolong(victim.frozen_until, "replica freezes", victim.address());
    case 3:
      prolong(victim.unreachable_until, "replicas cut off from the others", victim.address());
      [[fallthrough]];
    case 4:
      return prolong(victim.link.cut_until, "replicas cut off from etcd", victim.address());
    case 5:  // So the leader hears one replica say that it does not lead, while the other does.
      for (Replica& other : replicas_) {
        other.process() == nullptr && &other == &victim
            ? prolong(other.unreachable_until, "replicas cut off from the others", other.address())
            : prolong(other.link.cut_until, "replicas cut off from etcd", other.address());
      }
      return;
    case 6:
      world_.Fault("replica deaths", victim.address());
      return KillFor(victim, length);
    case 7:
      world_.Fault("replicas forgotten", victim.address());
      return ForgetFor(victim, std::min<Duration>(length, 5s));
    default:
      world_.Fault("times with all replicas down");
      for (Replica& each : replicas_) KillFor(each, world_.Between(length / 2, length));
  }
}

Replica& Cluster::AwaitWhole() {
  for (const Time end = world_.now() + 1min;; world_.RunFor(world_.Between(100ms, 500ms))) {
    const auto leads = [](const Replica& each) { return each.process() != nullptr; };
    if (followed_ != nullptr && followed_->alive() &&
        std::ranges::count_if(replicas_, leads) == 1 && etcd_.data.head.replicas_size() == 3 &&
        std::ranges::all_of(replicas_, &Replica::HasAllCommits)) {
      return *std::ranges::find_if(replicas_, leads);
    }
    Require(world_.now() < end, Rule::kNoLeakOrIdle, "the cluster never becomes whole");
  }
}

void Cluster::Rest() {
  AwaitWhole();
  for (Replica& replica : replicas_) replica.Rest();
}

}  // namespace weir::sim

#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "tests/sim/cluster/etcd.h"
#include "tests/sim/cluster/replica.h"
#include "tests/sim/host.h"

namespace weir::sim {

// Three replicas and their etcd. The checker follows the journal: it is shown the rounds that land
// there, and none of a leader's once the next term is claimed. That leader may live on, and talk to
// its workers.
class Cluster final : public Host {
 public:
  explicit Cluster(Setting setting);

  void Accept(Connection& connection, bool holder, std::optional<v1::PermitSpec> permit) override;
  void CutPower() override;
  void Restart() override;
  void StepWallClock(Duration step) override { Victim().wall_ahead += step; }

  // One fault of those that only a cluster has, for about that long.
  void Disturb(Duration length);
  // Waits for one leader, and two standbys that have all its commits.
  Replica& AwaitWhole();
  // Leaves only the leader running.
  void Rest();

  Etcd& etcd() { return etcd_; }
  std::deque<Replica>& replicas() { return replicas_; }
  Replica* Find(const std::string& address);

  // For a replica that has claimed that term.
  Process& Serve(Replica& replica, uint64_t term, const core::JournalTime& time);
  // When a leader of a later term first started.
  Time SucceededAt(uint64_t term) const;

 private:
  void OnClaim();
  // The leader as often as not.
  Replica& Victim();
  void KillFor(Replica& replica, Duration length);
  void ForgetFor(Replica& replica, Duration length);

  Etcd etcd_{world_};
  std::deque<Replica> replicas_;
  Process* followed_ = nullptr;
  std::map<uint64_t, Time> served_at_;  // By term.
};

}  // namespace weir::sim

// One host of a cluster. It wires the real Standby, Leader, Tenure and SeenTerms as the real
// Replica does, but claims as soon as that is safe, and gives a slow leader no time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/cluster/election.h"
#include "coordinator/cluster/leader.h"
#include "tests/sim/cluster/etcd.h"
#include "tests/sim/cluster/fiber.h"
#include "tests/sim/process.h"

namespace weir::sim {

class Cluster;

class Replica final : public Site {
 public:
  Replica(World& world, Cluster& cluster, Etcd& etcd, const std::string& address);

  void Start();
  void Kill();
  // It only commits from now on, so that hours can pass quickly.
  void Rest();

  const std::string& address() const { return self_.address(); }
  bool IsUp() const { return up_; }
  // Null unless it leads, or thinks so.
  Process* process() const { return process_ != nullptr && process_->alive() ? process_ : nullptr; }
  bool HasAllCommits() const { return up_ && hash_ == etcd_.data.hashes.back(); }
  uint64_t stored_index() const { return stored_.index(); }

  EtcdLink link;
  Time unreachable_until;  // For the other replicas.

 private:
  void Run();
  // Returns false if the store must be seeded.
  bool StandBy();
  bool ShouldClaim(const cluster::Standby& standby);
  void Lead(const cluster::Standby& standby);
  void Commit(cluster::Leader& leader);
  void KeepLeases(uint64_t term);
  void Housekeep();
  void Trim();
  absl::Status Seed();

  void Store(const core::Effects& effects) override;
  void OnStopped() override { main_.Wake(); }
  void Keep(const core::Changes& changes, const std::string& position);
  StoreHash HashAfter(const core::Changes& changes);
  void SetPosition(const Position& seen, const Position& stored);
  std::vector<store::Answer> Ask(const std::vector<std::string>& addresses);
  bool CanReach(const Replica& other) const;
  Time Clock() const { return world_.now() + steady_ahead; }

  World& world_;
  Cluster& cluster_;
  Etcd& etcd_;
  Position stored_ = etcd_.data.head;
  StoreHash hash_ = 0;

  // What a restart loses.
  bool up_ = false;
  bool listening_ = false;
  bool resting_ = false;
  Time started_at_;
  store::Presence self_;
  std::optional<std::vector<store::Presence>> members_;
  std::optional<cluster::SeenTerms> seen_terms_;
  std::optional<cluster::Tenure> tenure_;
  std::optional<Duration> ahead_;
  Process* process_ = nullptr;
  std::shared_ptr<Flight> flight_;

  Fiber main_{world_, frozen_until};
  Fiber housekeeper_{world_, frozen_until};
  Fiber lease_keeper_{world_, frozen_until};
};

}  // namespace weir::sim

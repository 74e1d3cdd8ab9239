#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/cluster/membership.h"
#include "coordinator/cluster/peers.h"
#include "coordinator/cluster/standby.h"

namespace weir::cluster {

// The addresses of all members but `own`.
std::vector<std::string> OthersIn(const std::vector<store::Presence>& members,
                                  const std::string& own);

// Decides whether a standby whose leader is silent claims the next term now.
class Elector {
 public:
  Elector(EtcdJournal& journal, Membership& members, Peers& peers)
      : journal_(journal), members_(members), peers_(peers) {}

  // An error says why it must not, until something is put right.
  absl::StatusOr<bool> ShouldClaim(const Standby& standby);
  void HoldBackFor(Duration length) { held_until_ = SteadyNow() + length; }

  // As they were just before the claim.
  const EtcdJournal::Overview& overview() const { return overview_; }

 private:
  bool ShouldYield(const Standby& standby) const;
  bool GivesLeaderTime(const Position& head, const std::vector<store::Answer>& answers);

  EtcdJournal& journal_;
  Membership& members_;
  Peers& peers_;
  const Time started_at_ = SteadyNow();
  Time held_until_;
  absl::Status refusal_;
  uint64_t gave_time_at_ = 0;  // An index.
  EtcdJournal::Overview overview_;
};

}  // namespace weir::cluster

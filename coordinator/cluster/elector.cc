#include "coordinator/cluster/elector.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "coordinator/cluster/election.h"
#include "coordinator/core/tables/disk.h"

namespace weir::cluster {

std::vector<std::string> OthersIn(const std::vector<store::Presence>& members,
                                  const std::string& own) {
  std::vector<std::string> others;
  for (const store::Presence& member : members) {
    if (member.address() != own) others.push_back(member.address());
  }
  return others;
}

absl::StatusOr<bool> Elector::ShouldClaim(const Standby& standby) {
  const Position& head = standby.seen();
  const auto look = [&] {
    absl::StatusOr<EtcdJournal::Overview> overview = journal_.Look();
    if (!overview.ok()) return false;
    overview_ = *std::move(overview);
    return overview_.head && overview_.head->index() == head.index();
  };
  if (!standby.MayClaim()) return false;
  if (SteadyNow() < held_until_) {
    WEIR_RETURN_IF_ERROR(refusal_);
    return false;
  }
  refusal_ = absl::OkStatus();
  if (!look() || ShouldYield(standby)) return false;

  const std::string address = members_.Self().address();
  const std::vector<std::string> others = OthersIn(overview_.members, address);
  const std::vector<store::Answer> answers = peers_.Ask(others);
  if (GivesLeaderTime(head, answers)) return false;
  // Replicas are often started together, and one of the others may know that etcd has lost entries.
  if (answers.size() < others.size() && SteadyNow() < started_at_ + kClaimAfterSilence)
    return false;
  if (!look()) return false;

  for (const store::Answer& answer : answers) {
    for (store::Presence& member : overview_.members) {
      if (member.address() == answer.presence().address()) member = answer.presence();
    }
  }
  refusal_ = CheckNothingLost(head, overview_.members);
  refusal_.Update(CheckOnRoster(head, address, overview_.members));
  if (refusal_.ok()) return true;
  HoldBackFor(kHousekeepEvery);
  return refusal_;
}

// Two kinds of replica get the first turn: older ones, which can't follow once a leader's first
// commit has raised the format, and those with room on their disks. The turn is short, since one
// that is hung or far behind must not cost workers a lease.
bool Elector::ShouldYield(const Standby& standby) const {
  const store::Presence self = members_.Self();
  const auto goes_first = [&](const store::Presence& member) {
    if (member.address() == self.address()) return false;
    if (std::max(standby.seen().format(), member.newest_format()) < core::kFormatVersion)
      return true;
    return member.has_room() && !self.has_room() && CanTakeOver(member, standby.seen());
  };
  return !standby.HasYielded() && std::ranges::any_of(overview_.members, goes_first);
}

// A leader that says it is working may be silent only because etcd is slow, or takes no writes. It
// is to blame only once a write from here has gone through, and it has had longer than that took.
bool Elector::GivesLeaderTime(const Position& head, const std::vector<store::Answer>& answers) {
  if (gave_time_at_ == head.index() || std::ranges::none_of(answers, &store::Answer::working))
    return false;
  const Time began = SteadyNow();
  if (members_.Publish().ok()) gave_time_at_ = head.index();
  HoldBackFor(kClaimAfterSilence + 2 * (SteadyNow() - began));
  return true;
}

}  // namespace weir::cluster

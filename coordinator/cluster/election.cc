#include "coordinator/cluster/election.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "common/status.h"
#include "coordinator/cluster/standby.h"

namespace weir::cluster {
namespace {

bool IsListed(const Position& position, const std::string& address) {
  return std::ranges::count(position.replicas(), address) > 0;
}

absl::Status LostEntriesOf(const store::Presence& replica) {
  return Error(Code::kFailedPrecondition,
               "etcd has gone back in time: it lacks entries that {} has; docs/cluster.md says how "
               "to recover from that replica's folder",
               replica.address());
}

}  // namespace

std::vector<std::string> RosterOf(const std::vector<store::Presence>& members,
                                  const Position& last) {
  std::vector<std::string> roster;
  for (const store::Presence& member : members) {
    if (!member.seeding() || IsListed(last, member.address())) roster.push_back(member.address());
  }
  if (roster.size() < 2) roster.clear();
  return roster;
}

absl::Status CheckOnRoster(const Position& head, const std::string& address,
                           const std::vector<store::Presence>& members) {
  const auto listed = [&](const store::Presence& each) { return IsListed(head, each.address()); };
  if (IsListed(head, address) || std::ranges::none_of(members, listed)) return absl::OkStatus();
  return Error(Code::kFailedPrecondition,
               "the last leader did not know this replica, so only {} may lead; start one of them, "
               "or stop them all and forget them with `weir cluster leave --replica`",
               absl::StrJoin(head.replicas(), ", "));
}

absl::Status CheckNoneDiverged(const std::vector<store::Presence>& replicas) {
  const auto found = std::ranges::find_if(replicas, &store::Presence::diverged);
  return found == replicas.end() ? absl::OkStatus() : LostEntriesOf(*found);
}

absl::Status CheckNothingLost(const Position& head, const std::vector<store::Presence>& replicas) {
  for (const store::Presence& replica : replicas) {
    if (IsLostFrom(head, replica.seen())) return LostEntriesOf(replica);
  }
  return CheckNoneDiverged(replicas);
}

void SeenTerms::OnRead(const Position& head) {
  const std::lock_guard lock(mutex_);
  if (!read_ || head.index() > read_->index()) read_ = head;
}

void SeenTerms::OnClaiming(const Position& after) {
  const std::lock_guard lock(mutex_);
  claimed_after_ = after;
}

void SeenTerms::Withdraw() {
  const std::lock_guard lock(mutex_);
  read_.reset();
}

std::optional<uint64_t> SeenTerms::LatestTerm() const {
  const std::lock_guard lock(mutex_);
  if (!read_) return std::nullopt;
  // A claim that timed out may still land, until another entry has taken its place.
  return read_->index() > claimed_after_.index() ? read_->term() : claimed_after_.term() + 1;
}

}  // namespace weir::cluster

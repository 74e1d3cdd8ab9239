// Who may claim the next term, and what a replica says of its own claims.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "coordinator/cluster/entries.h"

namespace weir::cluster {

// The roster for the entry after `last`. A replica joins it once it has a store, and leaves when it
// is forgotten. One replica alone has none, so that the next to join can take over at once.
std::vector<std::string> RosterOf(const std::vector<store::Presence>& members,
                                  const Position& last);

// A leader that can't reach etcd asks only the roster, so no other replica may claim while any of
// those is still a member.
absl::Status CheckOnRoster(const Position& head, const std::string& address,
                           const std::vector<store::Presence>& members);

// Fails if a replica has found that its store has entries that the journal lacks.
absl::Status CheckNoneDiverged(const std::vector<store::Presence>& replicas);
// Also fails if one has read past `head`, which must have been read after they spoke.
absl::Status CheckNothingLost(const Position& head, const std::vector<store::Presence>& replicas);

// What one process knows of terms, for the Answers that keep a leader's Tenure. Thread-safe.
class SeenTerms {
 public:
  // `head` is the journal's, as this process has read it.
  void OnRead(const Position& head);
  // Call it before the claim is sent.
  void OnClaiming(const Position& after);
  // The journal is not this replica's any more.
  void Withdraw();

  // Nothing until it has read the head, as an earlier process may have made a claim.
  std::optional<uint64_t> LatestTerm() const;

 private:
  mutable std::mutex mutex_;
  std::optional<Position> read_;
  Position claimed_after_;
};

}  // namespace weir::cluster

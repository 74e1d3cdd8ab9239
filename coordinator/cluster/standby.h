#pragma once

#include <optional>
#include <string>

#include "common/clock.h"
#include "coordinator/cluster/entries.h"
#include "coordinator/cluster/journal.h"

namespace weir::cluster {

// Whether a journal with this head lacks the entry at `seen`, as far as the head can tell.
bool IsLostFrom(const Position& head, const Position& seen);

// Applies the journal to a store, and says when its leader has gone. Times are the host's steady
// clock.
class Standby {
 public:
  Standby(Journal& journal, Keep keep, const Position& stored, std::optional<Duration> ahead = {})
      : journal_(journal),
        keep_(std::move(keep)),
        seen_(stored),
        whole_(stored),
        stored_(stored),
        ahead_(ahead) {}

  // Reads once, which `clock` is called after. OUT_OF_RANGE means that the store must be seeded,
  // and FAILED_PRECONDITION that this is not the journal that the store came from.
  absl::Status Poll(const std::function<Time()>& clock);

  // At its last Poll.
  bool IsCurrent() const { return !head_.empty(); }
  bool MayClaim() const;
  // Its store has entries that the journal has lost.
  bool HasDiverged() const { return diverged_; }
  // Whether any other standby that is running, and the last leader, have had time to claim.
  bool HasYielded() const;

  const Position& seen() const { return seen_; }
  const Position& stored() const { return stored_; }
  // While it is current.
  const std::string& head() const { return head_; }
  // How far the core's clock is ahead of this host's. That is known only once it has seen an entry
  // arrive, since one that it finds there may be of any age.
  std::optional<Duration> ahead() const { return ahead_; }

 private:
  absl::Status CheckHead(const Journal::Reading& reading, Position& head);
  absl::Status Diverge();
  absl::Status Take(const std::string& bytes, core::Changes& changes);

  Journal& journal_;
  const Keep keep_;
  Position seen_;
  Position whole_;  // The last that ends a commit.
  Position stored_;
  std::string tail_;  // The parts since then.
  std::string head_;
  std::optional<Duration> ahead_;
  Time polled_at_;
  Time stored_at_;
  std::optional<Time> claim_at_;
  bool failed_ = false;
  bool diverged_ = false;
};

}  // namespace weir::cluster

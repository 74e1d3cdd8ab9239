#pragma once

#include "coordinator/core/core.h"
#include "coordinator/core/tables/layer.h"
#include "coordinator/loop/inbox.h"
#include "coordinator/loop/outbox.h"

namespace weir::loop {

// The commit loop, with no thread or clock of its own. A round is one or more steps and a commit.
// It has several steps only while grants can leave early, and then one round's commit may be in
// flight during the steps of the next.
class Rounds {
 public:
  Rounds(core::Disk& disk, Outbox& outbox) : disk_(disk, flight_.changes), outbox_(outbox) {}

  absl::Status Open(const core::Core::Options& options, core::Now now);
  core::Core& core() const { return *core_; }

  // When the next step must come even if no command does.
  Time NextDeadline() const;
  void Step(Inbox::Round round);

  // Ends the round if it is time to, and then returns what is to be committed.
  core::Effects* End(Time now);
  bool IsInFlight() const { return ended_at_ != kNever; }
  // Whether it is worth taking workers' commands before the commit in flight has landed.
  bool CanOverlap() const { return !work_left_ && !last_ && core_->CanGrantEarly(); }
  // Once the changes are durable. Another thread may call this, while Step runs.
  void Announce();
  // After that.
  void Land(Time now);

 private:
  core::Effects flight_;
  core::Layer disk_;
  Outbox& outbox_;
  std::unique_ptr<core::Core> core_;

  Time end_by_ = kNever;  // Of the round that is open.
  Time ended_at_ = kNever;
  Duration last_commit_{};
  bool work_left_ = false;
  bool last_ = false;
};

}  // namespace weir::loop

#include "coordinator/loop/round.h"

#include <algorithm>

#include "common/limits.h"
#include "common/status.h"

namespace weir::loop {

absl::Status Rounds::Open(const core::Core::Options& options, core::Now now) {
  WEIR_ASSIGN_OR_RETURN(core_, core::Core::Open(disk_, options, now));
  return absl::OkStatus();
}

Time Rounds::NextDeadline() const {
  return IsInFlight() ? kNever : std::min(end_by_, core_->NextDeadline());
}

void Rounds::Step(Inbox::Round round) {
  for (core::Command& command : round.commands) core_->Apply(std::move(command), round.now);
  outbox_.Deliver(core_->Advance(round.now));
  last_ = round.last;
  work_left_ = core_->NextDeadline() <= round.now.steady;
  // A commit that only confirms Acks would be in the way of one that somebody waits for.
  const bool urgent = last_ || work_left_ || core_->IsAwaited();
  const Duration wait = urgent ? Duration() : std::min<Duration>(last_commit_, kMaxConfirmDelay);
  end_by_ = std::min(end_by_, round.now.steady + wait);
}

core::Effects* Rounds::End(Time now) {
  if (IsInFlight() || now < end_by_) return nullptr;
  end_by_ = kNever;
  ended_at_ = now;
  flight_ = core_->EndRound();
  return &flight_;
}

void Rounds::Announce() {
  outbox_.Deliver(std::move(flight_.messages));
  for (const core::LogLine& line : flight_.log) Log(line.level, line.message, line.fields);
}

void Rounds::Land(Time now) {
  if (!std::ranges::all_of(flight_.changes, &core::Rows::empty)) last_commit_ = now - ended_at_;
  flight_ = {};
  ended_at_ = kNever;
  core_->OnDurable();
}

}  // namespace weir::loop

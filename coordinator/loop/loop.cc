#include "coordinator/loop/loop.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "common/log.h"

namespace weir::loop {

absl::Status Loop::Open(const core::Core::Options& options) {
  WEIR_ASSIGN_OR_RETURN(core_, core::Core::Open(disk_, options, machine_.Clocks()));
  inbox_.set_config(core_->config());
  share_ = options.share;
  spent_before_ = core_->Spent();
  return absl::OkStatus();
}

// Whatever arrives during one commit shares the next.
std::optional<Loop::Pause> Loop::Run(bool look) {
  using enum Inbox::Wanted;
  for (;;) {
    if (commit_ == Commit::kFailed) return std::nullopt;
    if (commit_ == Commit::kDurable) Land();
    if (IsInFlight()) {
      if (must_end_ || !core_->CanGrantEarly()) return Pause{kNever, kNothing};
      if (!Step(/*look=*/false)) return Pause{kNever, kAllButCalls};
      continue;
    }
    if (last_ && end_by_ == kNever) return std::nullopt;
    const bool stepped = !last_ && Step(std::exchange(look, false));
    if (const Time now = machine_.Clocks().steady; now >= end_by_) {
      EndRound(now);
    } else if (!stepped) {
      return Pause{std::min(end_by_, core_->NextDeadline()), kAll};
    }
  }
}

bool Loop::Step(bool look) {
  Inbox::Arrivals arrivals = inbox_.Look([&] { return machine_.Clocks(); }, IsInFlight());
  const core::Now now = arrivals.now;
  if (arrivals.empty() && !look && (IsInFlight() || core_->NextDeadline() > now.steady))
    return false;

  machine_.OnStep(*core_, now);
  for (core::Command& renewal : arrivals.renewals) Apply(std::move(renewal), now);
  // Each queue has a share, so a flood in one holds up no other.
  for (const Inbox::Queue queue : Inbox::kQueues) {
    const uint64_t limit = core_->Spent() + share_;
    for (size_t left = arrivals.waiting[queue]; left > 0 && core_->Spent() < limit; --left) {
      Apply(inbox_.Pop(queue), now);
    }
  }
  outbox_.Deliver(core_->Advance(now));
  inbox_.set_config(core_->config());

  must_end_ =
      last_ || core_->NextDeadline() <= now.steady || core_->Spent() >= spent_before_ + 2 * share_;
  // A commit that only confirms Acks would be in the way of one that somebody waits for.
  const bool urgent = must_end_ || core_->IsAwaited();
  const Duration wait = urgent ? Duration() : std::min<Duration>(last_commit_, kMaxConfirmDelay);
  end_by_ = std::min(end_by_, now.steady + wait);
  return true;
}

void Loop::Apply(core::Command command, core::Now now) {
  machine_.OnCommand(command);
  last_ |= std::holds_alternative<core::PrepareStop>(command.request);
  core_->Apply(std::move(command), now);
}

void Loop::EndRound(Time now) {
  end_by_ = kNever;
  ended_at_ = now;
  flight_ = core_->EndRound();
  spent_before_ = core_->Spent();
  machine_.StartCommit(flight_);
}

void Loop::OnCommitted(bool durable) {
  if (durable) {
    outbox_.Deliver(std::move(flight_.messages));
    for (const core::LogLine& line : flight_.log) Log(line.level, line.message, line.fields);
  }
  commit_ = durable ? Commit::kDurable : Commit::kFailed;
  inbox_.Wake();
}

void Loop::Land() {
  if (!std::ranges::all_of(flight_.changes, &core::Rows::empty)) {
    last_commit_ = machine_.Clocks().steady - ended_at_;
  }
  flight_ = {};
  ended_at_ = kNever;
  commit_ = Commit::kPending;
  core_->OnDurable();
}

}  // namespace weir::loop

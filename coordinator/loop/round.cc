#include "coordinator/loop/round.h"

namespace weir::loop {

bool RunRound(Inbox::Round round, core::Core& core, absl::FunctionRef<bool(core::Effects&)> commit,
              Outbox& outbox) {
  for (core::Command& command : round.commands) core.Apply(std::move(command), round.now);
  core::Effects effects = core.Advance(round.now);
  if (!commit(effects)) return false;
  outbox.Deliver(std::move(effects.messages));  // Only what is durable is ever said.
  for (const core::LogLine& line : effects.log) Log(line.level, line.message, line.fields);
  return true;
}

}  // namespace weir::loop

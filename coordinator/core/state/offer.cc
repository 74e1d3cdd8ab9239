#include "coordinator/core/state/offer.h"

#include <algorithm>

namespace weir::core {

SlotUse SlotUseOf(const Context& c, const Worker& worker) {
  const absl::btree_set<uint64_t>& tokens = c.grants.TokensOf(worker);
  SlotUse use{.busy = static_cast<uint32_t>(tokens.size() + worker.stale_tokens().size()),
              .alone = tokens.size() == 1 && c.grants.Find(*tokens.begin())->terms().alone,
              .stale = !worker.stale_tokens().empty()};
  if (worker.connection().heard && !worker.connection().draining && !use.alone)
    use.free = worker.slots() - std::min(use.busy, worker.slots());
  return use;
}

void UpdateOffer(Context& c, const Worker& worker) {
  const SlotUse use = SlotUseOf(c, worker);
  const std::optional<PermitRequest>& request = worker.connection().request;
  if (!request) return c.slots.SetUse(worker.id(), use);
  if (use.free == 0) return WithdrawTicket(c, worker);
  Lane& lane = Lanes::LaneOf(*request->needs);
  if (lane.tickets().contains(TicketOf(*request))) return;
  c.scheduler.Add(lane, TicketOf(*request));
  if (!request->within.empty()) c.check_waits_at = c.now();
}

void WithdrawTicket(Context& c, const Worker& holder) {
  const std::optional<PermitRequest>& request = holder.connection().request;
  if (!request) return;
  Lane& lane = Lanes::LaneOf(*request->needs);
  if (lane.tickets().contains(TicketOf(*request))) c.scheduler.Remove(lane, TicketOf(*request));
}

void DropRequest(Context& c, Worker& holder) {
  WithdrawTicket(c, holder);
  c.workers.DropRequest(holder);
}

}  // namespace weir::core

#include "coordinator/core/lifecycle/offer.h"

#include <algorithm>

namespace weir::core {

uint32_t FreeSlotsOf(const Context& c, const Worker& worker) {
  if (!worker.connection().heard || worker.connection().draining) return 0;
  const size_t busy = c.grants.TokensOf(worker).size() + worker.stale_tokens().size();
  return worker.slots() - std::min<size_t>(busy, worker.slots());
}

void UpdateOffer(Context& c, const Worker& worker) {
  const uint32_t free = FreeSlotsOf(c, worker);
  const std::optional<PermitRequest>& request = worker.connection().request;
  if (!request) return c.slots.SetFree(worker.id(), free);
  if (free == 0) return WithdrawTicket(c, worker);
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

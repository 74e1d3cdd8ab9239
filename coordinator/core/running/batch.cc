#include "coordinator/core/running/batch.h"

#include <algorithm>
#include <span>
#include <vector>

#include "coordinator/core/jobs/place.h"

namespace weir::core {
namespace {

bool GoesAlone(const Context& c, const Job& job) {
  return job.progress().redirected || c.blobs.HoldsAny(job.id());
}

size_t BytesOf(const Context& c, const Job& job) {
  return c.jobs.specs.Serialized(job.id()).size() + (job.progress().remembered ? kMaxMemoBytes : 0);
}

std::vector<LaneTicket> ChooseOthers(const Context& c, const Job& first, BatchGroup& group) {
  const BatchSettings& settings = first.type().settings().batch;
  const uint32_t cap = first.progress().batch_cap;
  const Duration timeout = TimeoutOf(c, first);
  size_t bytes = BytesOf(c, first);
  // A job with one attempt can't be run again in a smaller batch, so no other tenant may fail it.
  const auto may_mix = [&](const Job& job) { return MaxAttemptsOf(c, job) > 1; };
  bool mixed = false;
  bool closed = !settings.across_tenants || !may_mix(first);
  const auto admits = [&](const Ticket& ticket) {
    const Job& job = *c.jobs.Find(ticket.id);
    const bool stranger = job.needs().tenant() != first.needs().tenant();
    const bool once = settings.across_tenants && !may_mix(job);
    if (bytes > kResponseBytes || (stranger && closed) || (once && (stranger || mixed)) ||
        GoesAlone(c, job) || job.progress().ExpiresAt() <= c.now() ||
        job.progress().batch_cap != cap || TimeoutOf(c, job) != timeout) {
      return false;
    }
    mixed |= stranger;
    closed |= once;
    return (bytes += BytesOf(c, job)) <= kResponseBytes;
  };
  const auto tenant_weight = [&](const Ticket& ticket) {
    return TurnOf(c.jobs.Find(ticket.id)->needs());
  };
  return group.Choose({&LaneOf(first), TicketOf(first)},
                      {.max_jobs = cap > 0 ? std::min(cap, settings.max) : settings.max,
                       .settings = settings,
                       .budget = c.budget,
                       .tenant_weight = tenant_weight,
                       .admits = admits});
}

// As GrantTerms has them.
std::vector<uint32_t> WeightsOf(std::span<Job* const> batch) {
  const Lane& lane = LaneOf(*batch[0]);
  std::vector<uint32_t> weights;
  bool differ = false;
  for (const Job* job : batch) {
    for (const Claim& claim : lane.claims())
      differ |= weights.emplace_back(WeightOn(LaneOf(*job), *claim.bucket)) != claim.weight;
  }
  return differ ? weights : std::vector<uint32_t>();
}

void CountFill(std::span<Job* const> batch) {
  Type& type = batch[0]->type();
  ++type.tally.batchable_grants;
  type.tally.batch_fill +=
      FillOf(type.settings().batch, batch.size(), [&](const std::string& pool) {
        uint64_t weight = 0;
        for (const Job* job : batch) weight += WeightOn(LaneOf(*job), pool);
        return weight;
      });
}

}  // namespace

Duration TimeoutOf(const Context& c, const Job& job) {
  if (job.progress().redirected) return c.jobs.RedirectOf(job.id()).value().time_left;
  return job.progress().own_timeout ? FromProto(c.jobs.specs.Fields(job.id()).value().timeout())
                                    : job.type().settings().timeout;
}

absl::InlinedVector<Job*, 1> BatchFor(const Context& c, Job& first, const Worker& worker,
                                      GrantTerms& terms) {
  absl::InlinedVector<Job*, 1> batch = {&first};
  terms.jobs.push_back({first.id(), first.key()});
  BatchGroup* group = Lanes::BatchGroupOf(first.needs());
  if (group == nullptr || std::ranges::count(worker.connection().batch_types, &first.type()) == 0)
    return batch;
  if (!GoesAlone(c, first)) {
    for (const LaneTicket& other : ChooseOthers(c, first, *group)) {
      Job& job = *batch.emplace_back(c.jobs.Find(other.ticket.id));
      terms.jobs.push_back({job.id(), job.key()});
      terms.mixed |= job.needs().tenant() != first.needs().tenant();
    }
  }
  terms.weights = WeightsOf({batch.data(), batch.size()});
  CountFill({batch.data(), batch.size()});
  return batch;
}

}  // namespace weir::core

#include "coordinator/core/running/add_claims.h"

#include <algorithm>

#include "common/spec.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/state/confinement.h"

namespace weir::core {

absl::Status AddClaims(Context& c, const Worker& worker, Job& job, const v1::Ack& ack) {
  const Names& claims = ack.claims();
  v1::JobSpec spec = c.jobs.specs.Whole(job.id());
  if (spec.claims_added()) return Invalid("claims: a worker may add them to a job only once");
  const absl::StatusOr<Claims> parsed = ParseClaims(claims);
  WEIR_RETURN_IF_ERROR(At("pools", parsed.status()));
  const Claims& added = *parsed;
  WEIR_RETURN_IF_ERROR(
      CheckClaimsWithin(worker.connection().caller.confinement(), claims, "the worker's API key"));
  const Claims own = ParseClaims(spec.pools()).value();
  for (int i = 0; i < added.size(); ++i) {
    const auto same = std::ranges::find_if(own, [&](const store::Claim& claim) {
      return claim.pool() == added[i].pool() && claim.key() == added[i].key();
    });
    if (same == own.end()) {
      spec.add_pools(claims[i]);
    } else if (same->weight() < added[i].weight()) {
      spec.set_pools(static_cast<int>(same - own.begin()), claims[i]);
    }
  }
  absl::StatusOr<Resources> resources = ParseResources(ack.resources());
  WEIR_RETURN_IF_ERROR(At("resources", resources.status()));
  for (const std::string& text : spec.resources()) AddResource(*resources, *ParseResource(text));
  if (spec.resources().empty()) spec.set_resources_from_payload(!resources->empty());
  spec.clear_resources();
  for (const Resource& each : *resources) spec.add_resources(each.Text());
  WEIR_ASSIGN_OR_RETURN(const Submission checked, Prepare(spec, *c.config));
  WEIR_RETURN_IF_ERROR(c.lanes.Admit(checked.needs).status());
  spec.set_claims_added(true);
  c.jobs.specs.Add(job.id(), StoredSpec::Of(spec));
  UpdateLane(c, job, /*needs_changed=*/true);
  ++job.type().tally.claims_added;
  return absl::OkStatus();
}

}  // namespace weir::core

#include "coordinator/core/lifecycle/sharing.h"

#include "common/text.h"

namespace weir::core {

absl::Status CheckSharingIsSettled(const Type& type) {
  if (type.settings().dedup_by_tenant.has_value()) return absl::OkStatus();
  return Error(Code::kFailedPrecondition,
               "type: an API key that is confined to tenants can't use {} until the config sets "
               "types.{}.dedup_by_tenant: true to keep their jobs apart, or false to share them",
               Quote(type.name()), type.name());
}

std::optional<std::string> TenantOfJob(const Context& c, uint64_t id) {
  if (const Job* job = c.jobs.Find(id)) return std::string(job->needs().TenantName());
  if (!c.jobs.Exists(id)) return std::nullopt;
  if (id < c.tenant_index.unindexed_below()) return c.jobs.Spec(id)->tenant();
  return std::string(c.tenant_index.TenantOf(id));
}

void WarnOfCrossing(Context& c, const Needs& needs, uint64_t id, v1::Answer& answer) {
  Type& type = *needs.type();
  if (type.settings().dedup_by_tenant.has_value()) return;
  answer.set_crossed_tenants(true);
  ++type.tally.crossed_tenants;
  if (c.now() < type.tally.warn_again_at) return;
  type.tally.warn_again_at = c.now() + kRepeatTenantWarning;
  c.out.Log(Level::kWarn,
            "one tenant was answered with another's job; set the type's dedup_by_tenant to true or "
            "false",
            {{"type", type.name()}, {"tenant", std::string(needs.TenantName())}, {"job", id}});
}

}  // namespace weir::core

#include "coordinator/core/lifecycle/audit.h"

#include <utility>

#include "common/text.h"

namespace weir::core {

void Audit(Context& c, const Caller& caller, Deed deed) {
  v1::AuditEntry entry;
  *entry.mutable_at() = ToProto(c.meta.ToWall(c.now()));
  entry.set_who(caller.api_key().name());
  entry.set_from(ToUtf8(caller.address));
  entry.set_action(std::move(deed.action));
  entry.set_what(Shorten(deed.what, kMaxErrorBytes));
  entry.set_jobs(deed.jobs);
  entry.set_type(std::move(deed.type));
  entry.set_tenant(std::move(deed.tenant));
  entry.set_pool(std::move(deed.pool));
  c.audit_log.Add(std::move(entry), deed.carries_on);
}

void Execute(Context& c, CallId /*from*/, const Caller& caller, Deed& request) {
  Audit(c, caller, std::move(request));
}

absl::StatusOr<v1::StepDownResponse> Execute(Context& c, const Caller& caller,
                                             const v1::StepDownRequest& /*request*/) {
  Audit(c, caller, {.action = "cluster step-down", .what = "the leader"});
  return v1::StepDownResponse();
}

Deed DeedOnJob(const Context& c, std::string action, uint64_t id) {
  const v1::JobSpec spec = c.jobs.Spec(id).value_or(v1::JobSpec());
  return {.action = std::move(action),
          .what = fmt::format("job {}", id),
          .jobs = 1,
          .type = spec.type(),
          .tenant = spec.tenant()};
}

}  // namespace weir::core

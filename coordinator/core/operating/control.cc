#include "coordinator/core/operating/control.h"

#include "common/config_rules.h"
#include "common/limits.h"
#include "common/settings.h"
#include "common/spec.h"
#include "common/text.h"
#include "coordinator/core/state/audit.h"
#include "coordinator/core/state/configure.h"
#include "coordinator/core/state/confinement.h"

namespace weir::core {

namespace {

absl::Status CheckSteersPool(const Caller& caller, const std::string& name) {
  return CheckSteers(caller.confinement(), caller.confinement().pools(), "pool", name);
}

// It takes the same time however many keys have been set.
void StoreKey(Context& c, const std::string& pool, const std::string& key,
              const v1::PoolConfig& own) {
  c.candidates.VoidAll();
  c.overrides.SetKey(pool, key, own);
  c.pools.Set(pool, key, SettingsOfKey(own));
  c.check_waits_at = c.now();
}

absl::Status CheckTakesKeys(const Context& c, const std::string& name) {
  WEIR_ASSIGN_OR_RETURN(const Pool* const pool, c.pools.Find(name));
  if (pool->spec().per_key) return absl::OkStatus();
  return Error(Code::kFailedPrecondition,
               "key: pool {} takes no key unless it has per_key: true or per_tenant: true",
               Quote(name));
}

absl::Status ChangeOneKey(Context& c, const v1::SetPoolRequest& request) {
  WEIR_RETURN_IF_ERROR(CheckTakesKeys(c, request.name()));
  v1::PoolConfig own = c.overrides.OfKey(request.name(), request.key());
  if (own.ByteSizeLong() == 0 && c.pools.set_keys() >= kMaxSetKeys) {
    return Error(Code::kResourceExhausted, "key: {} keys have been set, the limit; reset some",
                 kMaxSetKeys);
  }
  if (request.limit() > 0) own.set_limit(request.limit());
  if (!request.rate().empty()) own.set_rate(request.rate());
  StoreKey(c, request.name(), request.key(), own);
  return absl::OkStatus();
}

absl::Status ChangeWholePool(Context& c, const v1::SetPoolRequest& request) {
  const std::string& name = request.name();
  if (!c.pools.all().contains(name) && c.pools.all().size() >= kMaxPools) {
    return Error(Code::kResourceExhausted, "there are {} pools, the limit; use a per_key pool",
                 kMaxPools);
  }
  if (request.limit() > 0) c.overrides.SetLimit(name, request.limit());
  if (!request.rate().empty()) c.overrides.SetRate(name, request.rate());
  Configure(c);
  return absl::OkStatus();
}

absl::Status ResetOneKey(Context& c, const std::string& name, const std::string& key) {
  // A key that was set can be reset even if its pool has gone since.
  if (c.overrides.OfKey(name, key).ByteSizeLong() == 0) return CheckTakesKeys(c, name);
  StoreKey(c, name, key, {});
  return absl::OkStatus();
}

absl::Status ResetWholePool(Context& c, const std::string& name) {
  WEIR_ASSIGN_OR_RETURN(const Pool* const pool, c.pools.Find(name));
  if (!c.config->pools().contains(name)) {
    WEIR_RETURN_IF_ERROR(CheckRemovable(c, *pool));
  }
  c.overrides.Reset(name);
  Configure(c);
  return absl::OkStatus();
}

// "gpu" or "tokens:acme".
std::string TargetOf(const auto& request) {
  return request.key().empty() ? request.name() : request.name() + ":" + Escape(request.key());
}

}  // namespace

void ReloadConfig(Context& c, const Reload& request) {
  if (const absl::Status status = ChangeConfig(c, request.config); !status.ok()) {
    return c.out.Log(Level::kError, "config refused; the old one stays in force",
                     {{"error", MessageOf(status)}});
  }
  c.out.Log(Level::kInfo, "config reloaded", {});
  Audit(c, {}, {.action = "reload", .what = "the config"});
}

absl::Status ChangePool(Context& c, const Caller& caller, const v1::SetPoolRequest& request) {
  const std::string& name = request.name();
  WEIR_RETURN_IF_ERROR(CheckSteersPool(caller, name));
  WEIR_RETURN_IF_ERROR(At("name", CheckName(name)));
  WEIR_RETURN_IF_ERROR(At("key", CheckText(request.key(), kMaxSetKeyBytes)));
  const std::string& rate = request.rate();
  WEIR_RETURN_IF_ERROR(At("rate", CheckText(rate, kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(rate.empty() ? absl::OkStatus() : At("rate", ParseRate(rate).status()));
  if ((request.limit() < 1 && rate.empty()) || request.limit() > kMaxWeight) {
    return Invalid("limit: must be from 1 to {}; to stop a pool, pause it", kMaxWeight);
  }
  WEIR_RETURN_IF_ERROR(request.key().empty() ? ChangeWholePool(c, request)
                                             : ChangeOneKey(c, request));
  const std::string target = TargetOf(request);
  c.out.Log(Level::kInfo, "pool set",
            {{"pool", target}, {"limit", request.limit()}, {"rate", rate}});
  Audit(c, caller,
        {.action = "pool set",
         .what = fmt::format("pool {}{}{}", target,
                             request.limit() > 0 ? fmt::format(", limit {}", request.limit()) : "",
                             rate.empty() ? "" : ", rate " + rate),
         .pool = name});
  return absl::OkStatus();
}

absl::Status UndoPoolChanges(Context& c, const Caller& caller,
                             const v1::ResetPoolRequest& request) {
  const std::string& name = request.name();
  WEIR_RETURN_IF_ERROR(CheckSteersPool(caller, name));
  WEIR_RETURN_IF_ERROR(At("name", CheckName(name)));
  const std::string& key = request.key();
  WEIR_RETURN_IF_ERROR(At("key", CheckText(key, kMaxSetKeyBytes)));
  WEIR_RETURN_IF_ERROR(key.empty() ? ResetWholePool(c, name) : ResetOneKey(c, name, key));
  c.out.Log(Level::kInfo, "pool reset", {{"pool", TargetOf(request)}});
  Audit(c, caller, {.action = "pool reset", .what = "pool " + TargetOf(request), .pool = name});
  return absl::OkStatus();
}

absl::StatusOr<v1::SetPausedResponse> SetPaused(Context& c, const Caller& caller,
                                                const v1::SetPausedRequest& request) {
  const std::string_view verb = request.paused() ? "paused" : "resumed";
  if (request.has_pool()) {
    WEIR_RETURN_IF_ERROR(CheckSteersPool(caller, request.pool()));
    WEIR_RETURN_IF_ERROR(c.pools.Find(request.pool()).status());
    c.overrides.SetPoolPaused(request.pool(), request.paused());
    c.out.Log(Level::kInfo, verb, {{"pool", request.pool()}});
  } else {
    const v1::Confinement& key = caller.confinement();
    WEIR_RETURN_IF_ERROR(CheckSteers(key, key.types(), "type", request.type()));
    WEIR_RETURN_IF_ERROR(At("type", CheckName(request.type())));
    WEIR_RETURN_IF_ERROR(request.paused() ? c.types.Use(request.type()).status()
                                          : absl::OkStatus());
    c.overrides.SetTypePaused(request.type(), request.paused());
    c.out.Log(Level::kInfo, verb, {{"type", request.type()}});
  }
  Configure(c);
  Audit(c, caller,
        {.action = request.paused() ? "pause" : "resume",
         .what = request.has_pool() ? "pool " + request.pool() : "type " + request.type(),
         .type = request.type(),
         .pool = request.pool()});
  return v1::SetPausedResponse();
}

}  // namespace weir::core

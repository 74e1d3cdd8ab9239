#include "coordinator/core/operating/start.h"

#include <algorithm>

#include "common/limits.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/running/early.h"
#include "coordinator/core/state/configure.h"

namespace weir::core {
namespace {

absl::Status LoadGrant(Context& c, Grant& grant, std::span<const HeldClaim> claims) {
  for (const HeldClaim& claim : claims) {
    WEIR_ASSIGN_OR_RETURN(Pool* const pool, c.pools.Find(std::string(claim.pool)));
    c.permits.AddStored(grant.token(), pool->Use(std::string(claim.key)), claim.weight,
                        claim.probe);
  }
  bool first = true;
  for (const Covered& covered : grant.jobs()) {
    c.keys.SetGrant(covered.key, grant);
    if (!grant.IsRunning() || covered.dropped) continue;
    Job& job = *c.jobs.Find(covered.job_id);
    SetStage(c, job, Stage::kRunning);
    if (!std::exchange(first, false)) ++job.type().sharing;
  }
  return absl::OkStatus();
}

absl::Status LoadJobsAndGrants(Context& c) {
  WEIR_RETURN_IF_ERROR(c.jobs.Load(
      [&](uint64_t id, const std::string& needs) { return NeedsOfStored(c, id, needs); }));
  const std::vector<uint64_t> candidates = c.candidates.Load(c.workers);
  WEIR_RETURN_IF_ERROR(
      c.grants.Load(c.jobs, c.workers, [&](Grant& grant, std::span<const HeldClaim> claims) {
        return LoadGrant(c, grant, claims);
      }));
  c.waits.Load();
  auto ahead = std::ranges::next(c.jobs.all().begin(), 16, c.jobs.all().end());
  for (const auto& [id, job] : c.jobs.all()) {
    if (ahead != c.jobs.all().end()) c.keys.Prefetch((ahead++)->second->key());
    if (!job->IsRunning()) Place(c, *job);
    if (job->progress().on_demand && !c.waits.IsAwaited(id)) c.maybe_unwanted.insert({kNever, id});
  }
  WithholdCandidates(c, candidates);
  return absl::OkStatus();
}

// Until then, work that the lost commits granted may be running or lingering.
Duration LongestHoldOfLostGrants(const Context& c) {
  Duration linger{};
  for (const auto& [name, pool] : c.pools.all()) {
    linger = std::max(linger, pool->spec().settings.linger);
    for (const auto& [key, own] : pool->spec().overrides) linger = std::max(linger, own.linger);
  }
  return std::max({c.meta.stored_lease(), c.Lease(), FromProto(c.config->restart_grace())}) +
         linger;
}

Time FirstTimerOf(const Context& c, const Grant& grant) {
  if (grant.state() == GrantState::kLingering) return c.now();
  // The work may have ended in time while the coordinator was down. Its worker gets a lease to say
  // so.
  return std::max(grant.IsRunning() ? grant.terms().timeout_at : grant.stopped_at() + kStuckAfter,
                  c.now() + c.Lease());
}

}  // namespace

absl::Status Load(Context& c, Now now, const JournalTime& journal) {
  WEIR_RETURN_IF_ERROR(c.migration.CheckFormat());
  c.meta.Load(now, journal);
  c.migration.Load();
  c.overrides.Load();
  WEIR_ASSIGN_OR_RETURN(c.config, ConfigInForce(c, c.config_file, c.overrides.declared()));
  c.key_records.Load();
  c.schedules.Load();
  c.tenant_index.Load();
  c.audit_log.Load();
  c.requests.Load();
  c.revisions.Load();
  c.blobs.Load();
  c.deletions.Load();
  c.outputs.Load();
  c.signals.Load();
  c.overrides.VisitKeys([&](const std::string& pool, const std::string& key, const auto& own) {
    c.pools.Set(pool, key, SettingsOfKey(own));
  });
  Configure(c);
  c.pools.Load();
  c.retention.Load();
  const absl::Status status = LoadJobsAndGrants(c);
  if (status.ok()) return absl::OkStatus();
  return Error(Code::kFailedPrecondition, "its unfinished jobs don't fit the config: {}",
               MessageOf(status));
}

void StartServing(Context& c) {
  if (c.meta.restore_wait()) {
    c.meta.StartRestoreWait(LongestHoldOfLostGrants(c));
    c.out.Log(Level::kWarn,
              "the store was restored; nothing is granted until old leases have ended",
              {{"wait", FormatDuration(*c.meta.restore_wait())}});
  }
  if (c.migration.IsRunning()) {
    c.out.Log(Level::kInfo, "migrating the store", {{"format", kFormatVersion}});
  }
  c.workers.StartLeases();
  c.workers.SetUsualLease(c.Lease());
  // Their callers get a lease to come back in.
  for (const auto& [never, id] : std::exchange(c.maybe_unwanted, {})) {
    c.maybe_unwanted.insert({c.now() + c.Lease(), id});
  }
  for (const auto& [token, grant] : c.grants.all()) {
    c.grants.timers.Set(*grant, FirstTimerOf(c, *grant));
  }
}

void ResumeAfterRestore(Context& c) {
  c.meta.EndRestoreWait();
  c.out.Log(Level::kInfo, "leases from before the restore have ended; grants resume", {});
}

}  // namespace weir::core

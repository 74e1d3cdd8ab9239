#include "coordinator/core/running/grant.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "coordinator/core/jobs/finish.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/jobs/urls.h"
#include "coordinator/core/pipelines/outcomes.h"
#include "coordinator/core/running/batch.h"
#include "coordinator/core/running/early.h"
#include "coordinator/core/running/loading.h"
#include "coordinator/core/running/release.h"
#include "coordinator/core/state/offer.h"

namespace weir::core {
namespace {

// Takes the permits that `needs` come to, once for the whole grant, and stores it.
Grant& AddGrant(Context& c, Worker& worker, Needs& needs, Duration waited, GrantTerms terms) {
  const uint64_t token = c.meta.NewToken();
  terms.granted_at = terms.timed_from = c.now();
  terms.upstream = Lanes::UpstreamOf(needs);
  const std::span<const Permit> permits = c.permits.Take(
      token, Lanes::LaneOf(needs), waited, std::max<size_t>(1, terms.jobs.size()), terms.weights);
  Grant& grant = c.grants.Add(token, worker, std::move(terms), ClaimsOf(permits));
  c.grants.timers.Set(grant, grant.terms().timeout_at);
  return grant;
}

void GrantToHolder(Context& c, Worker& holder) {
  const PermitRequest& request = *holder.connection().request;
  const Grant& grant = AddGrant(c, holder, *request.needs, c.now() - request.made_at, {});
  c.out.ToStream(holder.connection().stream).Add(Granted{.token = grant.token()});
  UpdateOffer(c, holder);
}

// Starts one of a grant's jobs. What it returns lasts until any table is next used.
Granted StartJob(Context& c, Grant& grant, Job& job) {
  Type& type = job.type();
  const Duration waited = c.now() - job.progress().ReadyAt();
  type.tally.activity.OnGrant(c.now(), waited, type.Count(Stage::kRunning) == 0);
  type.tally.wait_times.Add(waited);
  SetStage(c, job, Stage::kRunning);
  c.keys.SetGrant(job.key(), grant);

  Granted granted{.token = grant.token(),
                  .job_id = job.id(),
                  .attempt = job.progress().attempts + 1,
                  .waited = waited};
  const Time timeout_at = grant.terms().loading ? TimeoutAt(c, job) : grant.terms().timeout_at;
  if (timeout_at != kNever) granted.timeout = timeout_at - c.now();
  if (grant.terms().resources) granted.resources = *grant.terms().resources;
  if (job.progress().remembered) {
    if (auto key = c.key_records.Read(type, KeyNameOf(c, job))) granted.memo = std::move(key->memo);
  }
  granted.redirectable = type.settings().redirectable;
  if (job.progress().redirected) granted.redirect = c.jobs.RedirectOf(job.id()).value().to;
  if (!grant.IsBatch() && std::ranges::count(grant.worker()->connection().waiting_types, &type) > 0)
    granted.callback_key = c.meta.url_tokens().CallbackKey(UrlOwnerOf(c, job));
  granted.spec = c.jobs.specs.Serialized(job.id());
  return granted;
}

v1::Grant StartResumed(Context& c, Grant& grant, Job& job) {
  v1::Grant message = GrantOf(StartJob(c, grant, job));
  if (auto checkpoint = c.saved.CheckpointOf(job.id()))
    message.set_checkpoint(*std::move(checkpoint));
  *message.mutable_checkpoint_blobs() = c.blobs.OfCheckpoint(job.id());
  message.set_output_bytes(c.outputs.RecordOf(job.id()).end().bytes());
  const WaitId last(job.id(), job.progress().waits);
  message.set_waits(last.second);
  if (last.second == 0 || c.waits.Read(last).value_or(store::WaitRecord()).restart())
    return message;
  *message.mutable_outcomes() = FirstOutcomes(c, last);
  return message;
}

v1::Grant StartBatch(Context& c, Grant& grant, std::span<Job* const> jobs) {
  Type& type = jobs[0]->type();
  type.sharing += jobs.size() - 1;
  ++type.tally.batches;
  type.tally.batched_jobs += jobs.size();
  v1::Grant message;
  message.set_token(grant.token());
  for (Job* job : jobs) {
    v1::Grant& each = *message.add_batch() = GrantOf(StartJob(c, grant, *job));
    if (each.has_timeout()) *message.mutable_timeout() = each.timeout();
    *message.mutable_resources() = std::move(*each.mutable_resources());
    each.clear_resources();
    each.clear_token();
    each.clear_timeout();
    each.clear_redirectable();
  }
  return message;
}

void GrantToWorker(Context& c, Job& job) {
  const Lane& lane = LaneOf(job);
  Worker& worker = *c.workers.WithId(c.slots.Choose(*lane.type(), lane.demand(), job.id()));
  c.slots.Fill(worker.id(), *lane.type());
  GrantTerms terms{.timeout_at = TimeoutAt(c, job), .alone = lane.alone()};
  const absl::InlinedVector<Job*, 1> jobs = BatchFor(c, job, worker, terms);
  if (lane.resources() != nullptr) TakeResources(c, worker, job, terms);
  Grant& grant =
      AddGrant(c, worker, job.needs(), c.now() - job.progress().ReadyAt(), std::move(terms));
  if (lane.alone()) {
    ++job.type().tally.alone_grants;
    c.slots.FinishFilling();
    UpdateOffer(c, worker);
  }
  const bool early = NoteGrant(c, grant, job);
  if (c.blobs.HoldsAny(job.id()) && !worker.connection().reads_blobs) {
    StartJob(c, grant, job);
    c.slots.FinishFilling();
    Release(c, grant, v1::Attempt::FAILED,
            "the job has a value over 1 MiB, which this worker can't read; upgrade the worker");
    return UpdateOffer(c, worker);
  }
  job.type().tally.early_grants += early ? 1 : 0;
  Outgoing& out = (early ? c.early : c.out).ToStream(worker.connection().stream);
  const size_t before = out.bytes().size();
  if (grant.IsBatch()) {
    out.Add(StartBatch(c, grant, {jobs.data(), jobs.size()}));
  } else if (job.progress().resumed) {
    out.Add(StartResumed(c, grant, job));
  } else {
    out.Add(StartJob(c, grant, job));
  }
  c.budget.Copy(out.bytes().size() - before);
}

constexpr size_t kVisitsForSchedulerStep = 4;
constexpr size_t kLeastSchedulerSteps =
    64;  // So that it gets further with what is left of a share.

// Jobs mostly start in order of id, so those after this one are likely to be next.
constexpr size_t kLookAhead = 16;
void PrefetchKeysAfter(const Context& c, const Job& job) {
  auto next = c.jobs.all().find(job.id());
  for (size_t i = 0; i < kLookAhead && next != c.jobs.all().end(); ++i, ++next) {
    c.keys.Prefetch(next->second->key());
  }
}

}  // namespace

void MakeGrants(Context& c) {
  c.grants_left = false;
  if (c.stopping || c.meta.grants_resume_at() || c.IsDiskTooFullToGrant()) return;
  c.scheduler.ReserveWorkers();
  c.grants_left = true;
  for (size_t chosen = 0; c.budget.Step(); ++chosen) {
    const size_t allowed = kLeastSchedulerSteps + c.budget.Left() / kVisitsForSchedulerStep;
    size_t steps = allowed;
    const std::optional<LaneTicket> next = c.scheduler.Next(steps);
    c.budget.Visit((allowed - steps) * kVisitsForSchedulerStep);
    if (!next) {
      c.grants_left = steps == 0;
      break;
    }
    if (next->lane->type() == nullptr) {
      Worker& holder = *c.workers.WithRequest(next->ticket.id);
      c.scheduler.OnGrant(*next, TurnOf(*holder.connection().request->needs));
      GrantToHolder(c, holder);
      continue;
    }
    // The steps that expire jobs and move them to new lanes may not have come to this one yet.
    Job& job = *c.jobs.Find(next->ticket.id);
    if (chosen % kLookAhead == 0) PrefetchKeysAfter(c, job);
    const bool alone = next->lane->alone();
    if (job.progress().ExpiresAt() <= c.now()) {
      Expire(c, job);
    } else if (c.lanes.IsOutdated(job.needs())) {
      UpdateLane(c, job);
    } else {
      c.scheduler.OnGrant(*next, TurnOf(job.needs()));
      GrantToWorker(c, job);
    }
    if (alone) c.scheduler.ReserveWorkers();
  }
  c.slots.FinishFilling();
}

Time TimeoutAt(const Context& c, const Job& job) {
  const Duration timeout = TimeoutOf(c, job);
  return timeout < kForever ? c.now() + timeout : kNever;
}

absl::InlinedVector<HeldClaim, 2> ClaimsOf(std::span<const Permit> permits) {
  absl::InlinedVector<HeldClaim, 2> claims;
  for (const Permit& permit : permits) {
    const Bucket& bucket = *permit.bucket;
    claims.push_back({bucket.pool().name(), bucket.key(), permit.weight, permit.probe});
  }
  return claims;
}

}  // namespace weir::core

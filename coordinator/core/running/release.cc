#include "coordinator/core/running/release.h"

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/jobs/finish.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/running/add_claims.h"
#include "coordinator/core/running/check_ack.h"
#include "coordinator/core/running/early.h"
#include "coordinator/core/running/end_attempt.h"
#include "coordinator/core/running/grant.h"
#include "coordinator/core/running/loading.h"
#include "coordinator/core/running/store_output.h"
#include "coordinator/core/state/offer.h"

namespace weir::core {
namespace {

v1::Ack AckOf(Ending ending, const std::string& error) {
  v1::Ack ack;
  ack.set_ending(ending);
  ack.set_error(error);
  return ack;
}

// Then whatever it had asked of an upstream may still be going on.
bool WasCutShort(const v1::Ack& ack) {
  const Ending ending = ack.ending();
  return ending == v1::Attempt::TIMED_OUT || ending == v1::Attempt::CANCELLED ||
         ending == v1::Attempt::LOST || (ending == v1::Attempt::HANDED_BACK && ack.interrupted());
}

// What the grant paid of one of its permits' rates, for those of its jobs that `counts` says.
uint64_t Paid(const Grant& grant, std::span<const Permit> permits, size_t place,
              absl::FunctionRef<bool(size_t job)> counts) {
  const std::vector<uint32_t>& weights = grant.terms().weights;
  uint64_t paid = 0;
  for (size_t job = 0; job < std::max<size_t>(1, grant.jobs().size()); ++job) {
    if (counts(job))
      paid += weights.empty() ? permits[place].weight : weights[job * permits.size() + place];
  }
  return paid;
}

// Jobs that come back for more claims, or whose resources could not be loaded, have used nothing.
void RefundRates(Context& c, const Grant& grant, const v1::Ack& ack) {
  const bool all = IsFailedLoad(grant, ack) || AsksForMore(ack);
  const bool answered = grant.IsBatch() && ack.ending() == v1::Attempt::SUCCEEDED;
  if (grant.jobs().empty() || (!all && !answered)) return;
  const auto unused = [&](size_t job) {
    return all || AsksForMore(ack.batch(static_cast<int>(job)));
  };
  const std::span<const Permit> permits = c.permits.Of(grant.token());
  for (size_t i = 0; i < permits.size(); ++i) {
    const Bucket& bucket = *permits[i].bucket;
    if (std::ranges::count(ack.used(), bucket.pool().name(), &v1::Use::pool) > 0) continue;
    if (const uint64_t paid = Paid(grant, permits, i, unused); paid > 0) permits[i].Settle(paid, 0);
  }
}

// For work that timed out, and whose process then had to be killed.
void RunAloneNext(Context& c, const Grant& grant) {
  for (const Covered& covered : grant.jobs()) {
    Job* job = c.jobs.Find(covered.job_id);
    if (job == nullptr || job->IsRunning()) continue;
    Progress progress = job->progress();
    progress.alone = true;
    c.jobs.Update(*job, progress);
    UpdateLane(c, *job);
  }
}

void PayRealCost(Context& c, const Grant& grant, const v1::Ack& ack) {
  if (ack.used().empty()) return;
  const std::span<const Permit> permits = c.permits.Of(grant.token());
  for (size_t i = 0; i < permits.size(); ++i) {
    const Bucket& bucket = *permits[i].bucket;
    const auto use = std::ranges::find(ack.used(), bucket.pool().name(), &v1::Use::pool);
    if (use == ack.used().end()) continue;
    permits[i].Settle(Paid(grant, permits, i, [](size_t) { return true; }), use->weight());
  }
  // The work is done, so it is too late to fail it for a typo.
  const auto stray = std::ranges::find_if(ack.used(), [&](const v1::Use& use) {
    return std::ranges::none_of(
        permits, [&](const Permit& permit) { return permit.bucket->pool().name() == use.pool(); });
  });
  if (stray == ack.used().end()) return;
  c.out.Log(Level::kWarn, "a real cost names a pool that the job does not claim",
            {{"job", grant.FirstJobId()}, {"pool", Shorten(stray->pool(), kMaxNameBytes)}});
}

void RemoveGrant(Context& c, Grant& grant) {
  c.permits.FreeAll(grant.token());
  for (const Covered& covered : grant.jobs()) {
    if (Job* waiting = c.keys.ClearGrant(covered.key).waiting) Place(c, *waiting);
    c.waits.OnStopped(covered.job_id);
    c.jobs.sequences.OnStopped(covered.job_id);
  }
  c.grants.Remove(grant);
}

// Keeps only the permits whose pools' `linger` has not passed. With the last goes the grant.
void Linger(Context& c, Grant& grant, Time released_at) {
  const Time next = c.permits.FreeAfterLinger(grant.token(), released_at);
  if (next == kNever) return RemoveGrant(c, grant);
  c.grants.Linger(grant, ClaimsOf(c.permits.Of(grant.token())));
  c.grants.timers.Set(grant, next);
}

}  // namespace

void Stop(Context& c, Grant& grant, v1::Ack ack) {
  HoldPermitsIfUnknown(c, grant);
  EndOutputOf(c, grant);
  const Ending ending = ack.ending();
  EndAttempt(c, grant, ack);
  const Ending reason = ending == v1::Attempt::TIMED_OUT ? ending : v1::Attempt::CANCELLED;
  c.grants.Stop(grant, reason);
  c.grants.timers.Set(grant, c.now() + kStuckAfter);
  DropRequest(c, *grant.worker());  // Or a holder would be granted again.
  SendStop(c, *grant.worker(), grant.token(), reason);
}

void Stop(Context& c, Grant& grant, Ending ending, const std::string& error) {
  Stop(c, grant, AckOf(ending, error));
}

void CutShort(Context& c, Job& job, Ending ending, const std::string& error) {
  Grant& grant = *c.keys.Of(job.key()).grant;
  if (std::ranges::count(grant.jobs(), false, &Covered::dropped) == 1) {
    return Stop(c, grant, ending, error);
  }
  v1::Ack ack = AckOf(ending, error);
  --job.type().sharing;
  c.grants.Drop(grant, job.key());
  EndAttemptOf(c, grant, job, ack);
}

void SendStop(Context& c, const Worker& worker, uint64_t token, Ending reason) {
  if (!worker.connected()) return;
  v1::Stop stop;
  stop.set_token(token);
  stop.set_reason(reason);
  c.out.ToStream(worker.connection().stream).Add(stop);
}

void Release(Context& c, Grant& grant, v1::Ack& ack) {
  PayRealCost(c, grant, ack);
  if (grant.IsRunning()) {
    if (ack.has_log() && !grant.terms().mixed) c.logs.Add(grant.token(), ack.log());
    if (std::optional<v1::Ack> refusal = EndOutputOf(c, grant)) ack = *std::move(refusal);
    CheckAck(c, grant, ack);
    RefundRates(c, grant, ack);
  } else {
    ack.set_ending(grant.stop_reason());
    if (ack.run_alone() && ack.ending() == v1::Attempt::TIMED_OUT && !grant.terms().loading)
      RunAloneNext(c, grant);
  }
  if (!WasCutShort(ack)) NoteRelease(c, grant);
  if (grant.IsRunning()) EndAttempt(c, grant, ack);
  ReleaseResources(c, grant, ack.ending() == v1::Attempt::SUCCEEDED);
  WasCutShort(ack) ? Linger(c, grant, c.now()) : RemoveGrant(c, grant);
}

void Release(Context& c, Grant& grant, Ending ending, const std::string& error) {
  v1::Ack ack = AckOf(ending, error);
  Release(c, grant, ack);
}

void ReleaseByForce(Context& c, Grant& grant) {
  c.out.Log(Level::kWarn, "permits taken back by force",
            {{"job", grant.FirstJobId()}, {"token", grant.token()}});
  Worker* worker = grant.worker();
  if (worker != nullptr) c.workers.SetStale(*worker, grant.token(), true);
  ReleaseResources(c, grant, /*succeeded=*/false);
  RemoveGrant(c, grant);
  if (worker != nullptr) UpdateOffer(c, *worker);  // It may have been running alone.
}

void OnGrantTimer(Context& c, Grant& grant) {
  switch (grant.state()) {
    case GrantState::kRunning:
      if (grant.terms().loading) return Stop(c, grant, HungLoad(c, grant));
      return Stop(
          c, grant, v1::Attempt::TIMED_OUT,
          "timed out after " + FormatDuration(grant.terms().timeout_at - grant.terms().timed_from));
    case GrantState::kStopping:
      return c.out.Log(Level::kWarn,
                       "grant is stuck; stop its worker, or use `weir release TOKEN --force`",
                       {{"job", grant.FirstJobId()},
                        {"token", grant.token()},
                        {"worker", grant.worker()->name()}});
    case GrantState::kLingering:
      return Linger(c, grant, grant.released_at());
  }
}

void Expire(Context& c, Job& job) {
  const Progress& progress = job.progress();
  const bool late = progress.deadline_at <= c.now();
  const std::string error = fmt::format(
      "not {} within {}", late ? "finished" : "started",
      FormatDuration((late ? progress.deadline_at : progress.expires_at) - progress.submitted_at));
  job.IsRunning() ? CutShort(c, job, v1::Attempt::EXPIRED, error)
                  : FailUnrun(c, job, v1::Attempt::EXPIRED, error);
}

}  // namespace weir::core

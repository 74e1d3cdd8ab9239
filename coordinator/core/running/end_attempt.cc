#include "coordinator/core/running/end_attempt.h"

#include <algorithm>

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/jobs/finish.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/pipelines/children.h"
#include "coordinator/core/running/add_claims.h"
#include "coordinator/core/running/early.h"
#include "coordinator/core/running/loading.h"

namespace weir::core {
namespace {

using v1::Attempt;

static_assert(Attempt::Ending_ARRAYSIZE <= std::tuple_size_v<decltype(Activity::attempts)>);

bool BlamesUpstream(Ending ending) {
  return ending == Attempt::OVERLOADED || ending == Attempt::TIMED_OUT;
}
bool MayBeWorkersFault(Ending ending) {
  return ending == Attempt::FAILED || ending == Attempt::TIMED_OUT;
}

bool IsSuccess(Ending ending) { return ending == Attempt::SUCCEEDED || ending == Attempt::WAITING; }

void CountEnding(Activity& activity, Time now, Ending ending) {
  ++activity.attempts[ending];
  if (ending == Attempt::HANDED_BACK || ending == Attempt::REDIRECTED) return;
  activity.OnEnd(now, IsSuccess(ending)        ? Activity::Result::kSucceeded
                      : BlamesUpstream(ending) ? Activity::Result::kOverloaded
                                               : Activity::Result::kOther);
}

Duration RetryAfter(const v1::Ack& ack) {
  if (ack.ending() != Attempt::OVERLOADED && ack.ending() != Attempt::FAILED) return {};
  return std::clamp<Duration>(FromProto(ack.retry_after()), {}, kMaxRetryAfter);
}

// The one permit that an overload or a timeout counts against, or null.
const Permit* Blamed(const Context& c, const Grant& grant, const v1::Ack& ack) {
  const std::span<const Permit> permits = c.permits.Of(grant.token());
  if (permits.empty()) return nullptr;
  const auto named = std::ranges::find_if(
      permits, [&](const Permit& permit) { return permit.bucket->pool().name() == ack.pool(); });
  return named != permits.end() ? &*named : &permits[grant.terms().upstream];
}

void TellBuckets(Context& c, const Grant& grant, const v1::Ack& ack) {
  const Ending ending = ack.ending();
  const Permit* blamed = BlamesUpstream(ending) ? Blamed(c, grant, ack) : nullptr;
  for (const Permit& permit : c.permits.Of(grant.token())) {
    Bucket& bucket = permit.bucket->Current();
    CountEnding(bucket.pool().activity, c.now(), ending);
    // A job that is rejected or handed back says nothing about the key.
    if (IsSuccess(ending) || ending == Attempt::FAILED || BlamesUpstream(ending))
      bucket.NoteAttempt(!IsSuccess(ending), BlamesUpstream(ending),
                         c.now() - grant.terms().granted_at);
    const bool was_tripped = bucket.tripped();
    if (IsSuccess(ending) || ending == Attempt::REDIRECTED) {
      bucket.OnSuccess(permit.probe);
    } else if (&permit == blamed) {
      bucket.OnOverload(permit.level, permit.probe, RetryAfter(ack));
    } else if (ending == Attempt::FAILED || ending == Attempt::REJECTED) {
      bucket.OnFailure();
    }
    if (bucket.tripped() && !was_tripped) {
      c.out.Log(Level::kWarn, "breaker opened",
                {{"pool", bucket.Name()}, {"for", FormatDuration(bucket.open_until() - c.now())}});
    } else if (was_tripped && !bucket.tripped()) {
      c.out.Log(Level::kInfo, "breaker closed", {{"pool", bucket.Name()}});
    }
  }
}

// `last` says that the job gets no more attempts.
void TellSlots(Context& c, const Grant& grant, const Job& job, const v1::Ack& ack, bool last) {
  TypeSlots& type = *LaneOf(job).type();
  const uint64_t worker = grant.worker()->id();
  Slots::NoteWork(
      type, ack.work_micros() == 0
                ? std::nullopt
                : std::optional(Duration(std::min<uint64_t>(ack.work_micros(), kForever.count()))));
  if (IsSuccess(ack.ending())) {
    c.slots.OnSuccess(worker, type, job.id());
  } else if (MayBeWorkersFault(ack.ending()) && !IsFailedLoad(grant, ack)) {
    c.slots.OnFailure(worker, type, job.id(), last);
  } else {
    c.slots.OnOtherEnding(worker, type);
  }
}

Duration Backoff(Context& c, const TypeSettings& settings, uint32_t tries) {
  Duration wait = std::min(settings.initial_backoff, settings.max_backoff);
  for (uint32_t i = 1; i < std::min(tries, 64U); ++i) {
    wait = std::min(2 * wait, settings.max_backoff);
  }
  return wait - Duration(c.random() % static_cast<uint64_t>(wait.count() / 2 + 1));
}

// The job itself may be what the upstream chokes on. So after each probe that it fails, it sits out
// one more opening of the breaker, and other jobs get to probe.
Duration SitOut(const Progress& progress, const Bucket& bucket) {
  const uint32_t probes = progress.attempts - progress.failures - progress.overloads;
  return std::min<Duration>(
      std::min<Duration>(bucket.settings().open_for, kMaxRetryAfter) * std::min(probes, 100'000U),
      kMaxRetryAfter);
}

// Spends the attempt's budget. Returns the wait before the next attempt, if there may be one.
std::optional<Duration> SpendAttempt(Context& c, const Grant& grant, const Job& job,
                                     const v1::Ack& ack, Progress& progress) {
  const TypeSettings& settings = job.type().settings();
  if (ack.ending() == Attempt::CANCELLED || ack.ending() == Attempt::EXPIRED ||
      ack.ending() == Attempt::REJECTED || ack.no_retry()) {
    return std::nullopt;
  }
  if (ack.ending() == Attempt::OVERLOADED) {
    const Permit* blamed = Blamed(c, grant, ack);
    const bool probe = blamed != nullptr && blamed->probe;
    if (!probe && ++progress.overloads >= settings.max_overloads) return std::nullopt;
    const Duration asked = RetryAfter(ack);
    const Duration least =
        probe && asked == Duration::zero() ? SitOut(progress, *blamed->bucket) : asked;
    return std::max(least, Backoff(c, settings, progress.overloads));
  }
  if (++progress.failures >= MaxAttemptsOf(c, job)) return std::nullopt;
  return std::max(RetryAfter(ack), Backoff(c, settings, progress.failures));
}

void SetMemo(Context& c, const Job& job, const std::string& memo, bool forget, Progress& progress) {
  const bool keyless =
      progress.keyless || job.type().settings().on_duplicate == v1::TypeConfig::ALLOW;
  if (keyless || (!progress.remembered && memo.empty())) return;
  progress.remembered = true;
  c.key_records.SetMemo(job, KeyNameOf(c, job), memo, forget);
}

// A job goes on running alone until an attempt has left its process standing.
Progress ProgressAfter(const Job& job, const v1::Ack& ack) {
  const Ending ending = ack.ending();
  Progress progress = job.progress();
  progress.alone = ack.run_alone() ||
                   (progress.alone && (ending == Attempt::LOST || ending == Attempt::TIMED_OUT ||
                                       ending == Attempt::HANDED_BACK));
  return progress;
}

// Why the attempt is not counted, or null if it is.
const char* ExcuseFor(const Context& c, const Grant& grant, const Job& job, const v1::Ack& ack) {
  if (IsFailedLoad(grant, ack)) {
    const Lane& lane = LaneOf(job);
    if (lane.resources() == nullptr) return " (not counted, as the job no longer needs it)";
    const bool may_yet = Caches::MayYetBeLoaded(*lane.resources(), lane.waits());
    return may_yet ? " (not counted, as another worker may load it)" : nullptr;
  }
  const bool shared = ack.run_alone() && ack.ending() == Attempt::LOST && !ack.no_retry() &&
                      !grant.terms().alone && MaxAttemptsOf(c, job) > 1;
  return shared ? " (not counted, as other jobs ran beside it)" : nullptr;
}

void RunAgain(Context& c, Job& job, const Progress& progress) {
  const bool redirect_changed = progress.redirected || job.progress().redirected;
  if (const Job* follow_up = c.keys.Of(job.key()).waiting) {
    return Finish(c, job, progress,
                  {.state = v1::Job::SUPERSEDED, .superseded_by = follow_up->id()});
  }
  c.jobs.Update(job, progress);
  UpdateLane(c, job, redirect_changed);
  c.outputs.Rewind(job.id());
  Place(c, job);
}

void FollowRedirect(Context& c, const Grant& grant, Job& job, const v1::Ack& ack) {
  const Time timeout_at = grant.terms().timeout_at;
  c.jobs.SetRedirect(
      job, {ack.redirect(),
            timeout_at == kNever ? kForever : std::max(timeout_at - c.now(), Duration(1))});
  Progress progress = ProgressAfter(job, ack);
  progress.expires_at = kNever;
  if (ack.no_retry()) {
    AddError(c, job, ++progress.attempts, Attempt::REDIRECTED, "to " + ack.redirect().host(),
             grant.worker()->name());
  }
  TellSlots(c, grant, job, ack, /*last=*/false);
  RunAgain(c, job, progress);
}

void BeginWait(Context& c, const Grant& grant, Job& job, v1::Ack& ack) {
  Progress progress = ProgressAfter(job, ack);
  progress.expires_at = kNever;
  progress.redirected = false;
  SetMemo(c, job, "", /*forget=*/false, progress);
  TellSlots(c, grant, job, ack, /*last=*/false);
  c.slots.Forget(job.id());
  // With a follow-up it is about to be superseded, so its children would be for nothing.
  if (c.keys.Of(job.key()).waiting == nullptr) {
    progress.resumed = true;
    c.outputs.KeepAll(job.id());
    AwaitChildren(c, grant, {job.id(), ++progress.waits}, *ack.mutable_wait());
  }
  RunAgain(c, job, progress);
}

// Whether nothing says which of a batch's jobs was at fault.
bool FailsAsAWhole(const v1::Ack& ack) {
  const Ending ending = ack.ending();
  return !ack.no_retry() &&
         (MayBeWorkersFault(ending) || ending == Attempt::REJECTED || ending == Attempt::LOST);
}

void RetryInSmallerBatch(Context& c, const Grant& grant, Job& job, const v1::Ack& ack) {
  CountEnding(job.type().tally.activity, c.now(), ack.ending());
  Progress progress = ProgressAfter(job, ack);
  progress.expires_at = kNever;
  progress.batch_cap = (grant.jobs().size() + 1) / 2;
  SetMemo(c, job, "", /*forget=*/false, progress);
  c.slots.OnOtherEnding(grant.worker()->id(), *LaneOf(job).type());
  RunAgain(c, job, progress);
}

// What a worker says of a whole batch may quote any of its tenants' payloads. The words of a cancel
// or an expiry are the coordinator's own.
void HideErrorIfMixed(const Grant& grant, v1::Ack& ack) {
  if (grant.terms().mixed && ack.ending() != Attempt::CANCELLED && ack.ending() != Attempt::EXPIRED)
    ack.set_error("the error is hidden, because the batch had other tenants' jobs");
}

// It says nothing about the pools, or about any one job.
void EndFailedLoad(Context& c, const Grant& grant, v1::Ack& ack) {
  const std::string cause = Shorten(CauseIn(ack.error()), 300);
  c.slots.caches().OnFailure(grant.worker()->id(), ack.load_failed(), cause);
  c.out.Log(
      Level::kWarn, "a worker could not load a resource",
      {{"worker", grant.worker()->name()}, {"resource", ack.load_failed()}, {"error", cause}});
  ack.set_run_alone(false);
  HideErrorIfMixed(grant, ack);
  bool first = true;
  for (const Covered& covered : grant.jobs()) {
    if (covered.dropped) continue;
    Job& job = *c.jobs.Find(covered.job_id);
    if (!std::exchange(first, false)) --job.type().sharing;
    // A new config may have given it other resources, and those decide whether this counts.
    if (c.lanes.IsOutdated(job.needs())) UpdateLane(c, job);
    EndAttemptOf(c, grant, job, ack);
  }
}

void EndBatch(Context& c, const Grant& grant, v1::Ack& ack) {
  const bool answered = ack.ending() == Attempt::SUCCEEDED;
  const auto overload = std::ranges::find(ack.batch(), Attempt::OVERLOADED, &v1::Ack::ending);
  TellBuckets(c, grant, answered && overload != ack.batch().end() ? *overload : ack);
  if (FailsAsAWhole(ack)) {
    c.out.Log(Level::kInfo, "batch failed",
              {{"jobs", grant.jobs().size()},
               {"first", grant.FirstJobId()},
               {"ending", Attempt::Ending_Name(ack.ending())},
               {"worker", grant.worker()->name()},
               {"error", Shorten(CauseIn(ack.error()), 300)}});
  }
  HideErrorIfMixed(grant, ack);
  bool first = true;
  for (int i = 0; i < std::ssize(grant.jobs()); ++i) {
    if (grant.jobs()[i].dropped) continue;
    Job& job = *c.jobs.Find(grant.jobs()[i].job_id);
    if (!std::exchange(first, false)) --job.type().sharing;
    if (FailsAsAWhole(ack) && MaxAttemptsOf(c, job) > 1) {
      RetryInSmallerBatch(c, grant, job, ack);
    } else {
      EndAttemptOf(c, grant, job, answered ? *ack.mutable_batch(i) : ack);
    }
  }
}

}  // namespace

void EndAttemptOf(Context& c, const Grant& grant, Job& job, v1::Ack& ack) {
  if (AsksForMore(ack)) {
    if (const absl::Status added = AddClaims(c, *grant.worker(), job, ack); !added.ok()) {
      ack.set_ending(Attempt::REJECTED);
      ack.set_error(MessageOf(added));
    }
  }
  const Ending ending = ack.ending();
  const std::string& worker = grant.worker()->name();
  const std::string& revision = grant.worker()->connection().RevisionOf(job.type());
  CountEnding(job.type().tally.activity, c.now(), ending);
  job.type().tally.run_times.Add(c.now() - grant.terms().granted_at);
  // A copy of a batch's log for every success would soon outweigh the results.
  if (const v1::JobLog* log = c.logs.Find(grant.token());
      log != nullptr && (!grant.IsBatch() || ending != Attempt::SUCCEEDED)) {
    c.jobs.AddLog(job, *log);
  }
  if (ending == Attempt::REDIRECTED) return FollowRedirect(c, grant, job, ack);
  if (ending == Attempt::WAITING) return BeginWait(c, grant, job, ack);
  Progress progress = ProgressAfter(job, ack);
  if (ending == Attempt::SUCCEEDED) {
    ++progress.attempts;
    SetMemo(c, job, ack.memo(), ack.forget(), progress);
    TellSlots(c, grant, job, ack, /*last=*/true);
    return Finish(c, job, progress,
                  {.state = v1::Job::SUCCEEDED,
                   .result = std::move(*ack.mutable_result()),
                   .result_blob = ack.has_result_blob() ? ack.mutable_result_blob() : nullptr,
                   .revision = revision});
  }
  const bool routine =
      ending == Attempt::HANDED_BACK && (IsUnknown(*grant.worker()) || AsksForMore(ack));
  c.budget.Visit(kVisitsForLogLine);
  c.out.Log(routine ? Level::kDebug : Level::kInfo, "attempt ended",
            {{"job", job.id()},
             {"type", job.type().name()},
             {"ending", Attempt::Ending_Name(ending)},
             {"worker", worker},
             {"error", Shorten(CauseIn(ack.error()), 300)}});
  if (ending == Attempt::HANDED_BACK && !ack.no_retry()) {
    // It costs no attempt, but if the work had begun then the job did start in time.
    if (ack.interrupted()) progress.expires_at = kNever;
    TellSlots(c, grant, job, ack, /*last=*/false);
    return RunAgain(c, job, progress);
  }

  progress.redirected = false;
  SetMemo(c, job, "", /*forget=*/false, progress);
  const char* excuse = ExcuseFor(c, grant, job, ack);
  AddError(c, job, progress.attempts + 1, ending, ack.error() + (excuse ? excuse : ""), worker);
  if (excuse != nullptr) {
    if (!IsFailedLoad(grant, ack)) progress.expires_at = kNever;
    TellSlots(c, grant, job, ack, /*last=*/false);
    return RunAgain(c, job, progress);
  }
  ++progress.attempts;
  const std::optional<Duration> wait = SpendAttempt(c, grant, job, ack, progress);
  TellSlots(c, grant, job, ack, /*last=*/!wait);
  if (!wait) {
    return Finish(c, job, progress,
                  {.state = ending == Attempt::CANCELLED ? v1::Job::CANCELLED : v1::Job::FAILED,
                   .revision = revision});
  }
  progress.not_before = c.now() + *wait;
  RunAgain(c, job, progress);
}

void EndAttempt(Context& c, const Grant& grant, v1::Ack& ack) {
  if (IsFailedLoad(grant, ack)) {
    EndFailedLoad(c, grant, ack);
  } else if (grant.IsBatch()) {
    EndBatch(c, grant, ack);
  } else {
    TellBuckets(c, grant, ack);
    if (!grant.jobs().empty()) EndAttemptOf(c, grant, *c.jobs.Find(grant.FirstJobId()), ack);
  }
  c.logs.Remove(grant.token());
  if (grant.saves().parts > 0 && c.waits.OpenOf(grant.FirstJobId()) == nullptr) {
    c.saved.DeleteParts(grant.token(), 0, grant.saves().parts);
  }
}

}  // namespace weir::core

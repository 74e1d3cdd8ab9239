#include "coordinator/core/lifecycle/end_attempt.h"

#include <algorithm>

#include "common/ack.h"
#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/lifecycle/finish.h"
#include "coordinator/core/lifecycle/place.h"

namespace weir::core {
namespace {

using v1::Attempt;

static_assert(Attempt::Ending_ARRAYSIZE <= std::tuple_size_v<decltype(Activity::attempts)>);

bool CanEndAnAttempt(Ending ending) {
  return Attempt::Ending_IsValid(ending) && ending != Attempt::ENDING_UNSPECIFIED &&
         ending != Attempt::EXPIRED;
}
bool BlamesUpstream(Ending ending) {
  return ending == Attempt::OVERLOADED || ending == Attempt::TIMED_OUT;
}
bool MayBeWorkersFault(Ending ending) {
  return ending == Attempt::FAILED || ending == Attempt::TIMED_OUT;
}

void Correct(v1::Ack& ack) {
  RejectIfOversized(ack);
  if (ack.ending() == Attempt::REDIRECTED && ack.redirect().host().empty()) {
    ack.set_error("the worker's Ack had the ending REDIRECTED, but no redirect.host");
    ack.set_ending(Attempt::FAILED);
  }
  if (CanEndAnAttempt(ack.ending())) return;
  ack.set_error(fmt::format("the worker's Ack had the ending {}, which no attempt can have",
                            static_cast<int>(ack.ending())));
  ack.set_ending(Attempt::FAILED);
}

// A disk that fills up ends the coordinator, and the worker would bring the same result to the
// next.
void HandBackIfNoRoom(Context& c, v1::Ack& ack) {
  const uint64_t bytes = ack.result().size();
  if (ack.ending() != Attempt::SUCCEEDED || bytes <= kSmallResultBytes) return;
  if (c.free_bytes >= ReserveBytes(c.config->min_free_bytes()) + bytes) {
    c.free_bytes -= bytes;
    return;
  }
  ack.set_ending(Attempt::HANDED_BACK);
  ack.set_interrupted(true);
  ack.set_error("the attempt succeeded, but the coordinator's disk had no room for its result");
}

void CountEnding(Activity& activity, Time now, Ending ending) {
  ++activity.attempts[ending];
  if (ending == Attempt::HANDED_BACK || ending == Attempt::REDIRECTED) return;
  activity.OnEnd(now, ending == Attempt::SUCCEEDED ? Activity::Result::kSucceeded
                      : BlamesUpstream(ending)     ? Activity::Result::kOverloaded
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
    const bool was_tripped = bucket.tripped();
    if (ending == Attempt::SUCCEEDED || ending == Attempt::REDIRECTED) {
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
  if (ack.ending() == Attempt::SUCCEEDED) {
    c.slots.OnSuccess(worker, type, job.id());
  } else if (MayBeWorkersFault(ack.ending())) {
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
  if (ack.ending() == Attempt::CANCELLED || ack.ending() == Attempt::REJECTED || ack.no_retry()) {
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
  const bool keyless = job.type().settings().on_duplicate == v1::TypeConfig::ALLOW;
  if (keyless || (!progress.remembered && memo.empty())) return;
  progress.remembered = true;
  c.key_records.SetMemo(job.type(), KeyNameOf(c, job), job.id(), memo, forget);
}

void RunAgain(Context& c, Job& job, const Progress& progress) {
  const bool detour_changed = progress.redirected || job.progress().redirected;
  if (const Job* follow_up = c.keys.Of(job.key()).waiting) {
    return Finish(c, job, progress,
                  {.state = v1::Job::SUPERSEDED, .superseded_by = follow_up->id()});
  }
  c.jobs.Update(job, progress);
  UpdateLane(c, job, detour_changed);
  Place(c, job);
}

void Redirect(Context& c, const Grant& grant, Job& job, const v1::Ack& ack) {
  const Time timeout_at = grant.terms().timeout_at;
  c.jobs.SetDetour(job,
                   {ack.redirect(),
                    timeout_at == kNever ? kForever : std::max(timeout_at - c.now(), Duration(1))});
  Progress progress = job.progress();
  progress.expires_at = kNever;
  if (ack.no_retry()) {
    AddError(c, job, ++progress.attempts, Attempt::REDIRECTED, "to " + ack.redirect().host(),
             grant.worker()->name());
  }
  TellSlots(c, grant, job, ack, /*last=*/false);
  RunAgain(c, job, progress);
}

void EndAttemptOf(Context& c, const Grant& grant, Job& job, v1::Ack& ack) {
  const Ending ending = ack.ending();
  const std::string& worker = grant.worker()->name();
  CountEnding(job.type().tally.activity, c.now(), ending);
  job.type().tally.run_times.Add(c.now() - grant.terms().granted_at);
  if (ending == Attempt::REDIRECTED) return Redirect(c, grant, job, ack);
  Progress progress = job.progress();
  if (ending == Attempt::SUCCEEDED) {
    ++progress.attempts;
    SetMemo(c, job, ack.memo(), ack.forget(), progress);
    TellSlots(c, grant, job, ack, /*last=*/true);
    return Finish(c, job, progress,
                  {.state = v1::Job::SUCCEEDED, .result = std::move(*ack.mutable_result())});
  }
  c.out.Log(Level::kInfo, "attempt ended",
            {{"job", job.id()},
             {"type", job.type().name()},
             {"ending", Attempt::Ending_Name(ending)},
             {"worker", worker},
             {"error", Shorten(ack.error(), 300)}});
  if (ending == Attempt::HANDED_BACK && !ack.no_retry()) {
    // It costs no attempt, but if the work had begun then the job did start in time.
    if (ack.interrupted()) progress.expires_at = kNever;
    TellSlots(c, grant, job, ack, /*last=*/false);
    return RunAgain(c, job, progress);
  }

  ++progress.attempts;
  progress.redirected = false;
  SetMemo(c, job, "", /*forget=*/false, progress);
  AddError(c, job, progress.attempts, ending, ack.error(), worker);
  const std::optional<Duration> wait = SpendAttempt(c, grant, job, ack, progress);
  TellSlots(c, grant, job, ack, /*last=*/!wait);
  if (!wait) {
    return Finish(c, job, progress,
                  {.state = ending == Attempt::CANCELLED ? v1::Job::CANCELLED : v1::Job::FAILED});
  }
  progress.not_before = c.now() + *wait;
  RunAgain(c, job, progress);
}

}  // namespace

void EndAttempt(Context& c, const Grant& grant, v1::Ack& ack) {
  Correct(ack);
  HandBackIfNoRoom(c, ack);
  TellBuckets(c, grant, ack);
  for (const Covered& covered : grant.jobs()) {
    EndAttemptOf(c, grant, *c.jobs.Find(covered.job_id), ack);
  }
}

}  // namespace weir::core

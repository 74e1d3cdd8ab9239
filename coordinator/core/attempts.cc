#include "coordinator/core/attempts.h"

#include <algorithm>

#include "common/ack.h"
#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/jobs.h"
#include "coordinator/core/keys.h"

namespace weir::core {
namespace {

using v1::Attempt;

void Correct(v1::Ack& ack) {
  RejectIfOversized(ack);
  if (ack.ending() < Attempt::SUCCEEDED || ack.ending() > Attempt::CANCELLED) {
    ack.set_error(fmt::format("the worker's Ack had the ending {}, which no attempt can have",
                              static_cast<int>(ack.ending())));
    ack.set_ending(Attempt::FAILED);
  }
}

Duration RetryAfter(const v1::Ack& ack) {
  if (ack.ending() != Attempt::OVERLOADED) return {};
  return std::clamp<Duration>(FromProto(ack.retry_after()), {}, kMaxRetryAfter);
}

// The one permit that an overload or a timeout counts against.
const Permit* Blamed(const Grant& grant, const v1::Ack& ack) {
  if (grant.permits.empty()) return nullptr;
  const auto named = std::ranges::find_if(
      grant.permits, [&](const Permit& permit) { return permit.bucket->pool.name == ack.pool(); });
  return named != grant.permits.end() ? &*named : &grant.permits[grant.upstream];
}

void TellBuckets(State& s, const Grant& grant, const v1::Ack& ack) {
  const Ending ending = ack.ending();
  const bool overload = ending == Attempt::OVERLOADED || ending == Attempt::TIMED_OUT;
  const Permit* blamed = overload ? Blamed(grant, ack) : nullptr;
  for (const Permit& permit : grant.permits) {
    Bucket& bucket = *permit.bucket;
    bucket.pool.activity.OnEnd(s.now, ending);
    const PoolSettings& settings = bucket.settings();
    if (!settings.adaptive_min && !settings.breaker_failures) continue;
    const bool was_tripped = bucket.tripped();
    if (ending == Attempt::SUCCEEDED) {
      bucket.OnSuccess(permit.probe, s.now);
    } else if (&permit == blamed) {
      bucket.OnOverload(permit.level, permit.probe, RetryAfter(ack), s.now);
    } else if (ending == Attempt::FAILED || ending == Attempt::REJECTED) {
      bucket.OnFailure();
    }
    s.pools.Save(bucket);
    if (bucket.tripped() && !was_tripped) {
      s.Note(Level::kWarn, "breaker opened",
             {{"pool", bucket.Name()}, {"for", FormatDuration(bucket.open_until() - s.now)}});
    } else if (was_tripped && !bucket.tripped()) {
      s.Note(Level::kInfo, "breaker closed", {{"pool", bucket.Name()}});
    }
  }
}

// A moving average. One slow job outweighs hundreds of quick ones, and so keeps the work spread.
void NoteWork(Type& type, const v1::Ack& ack) {
  std::chrono::duration<double, std::micro> work(ack.work_micros());
  if (ack.work_micros() == 0) work = kUntimedWork;
  type.usual_work += (work - type.usual_work) / 32;
}

Duration Backoff(State& s, const TypeSettings& settings, uint32_t tries) {
  Duration wait = std::min(settings.initial_backoff, settings.max_backoff);
  for (uint32_t i = 1; i < std::min(tries, 64U); ++i)
    wait = std::min(2 * wait, settings.max_backoff);
  return wait - Duration(s.random() % static_cast<uint64_t>(wait.count() / 2 + 1));
}

// The job itself may be what the upstream chokes on. So after each probe that it fails, it sits out
// one more opening of the breaker, and other jobs get to probe.
Duration SitOut(const Job& job, const Bucket& bucket) {
  const uint32_t probes = job.attempts - job.failures - job.overloads;
  return std::min<Duration>(
      std::min<Duration>(bucket.settings().open_for, kMaxRetryAfter) * std::min(probes, 100'000U),
      kMaxRetryAfter);
}

// Spends the attempt's budget. Returns the wait before the next attempt, if there may be one.
std::optional<Duration> Spend(State& s, Job& job, const Grant& grant, const v1::Ack& ack) {
  const TypeSettings& settings = job.lane->type->settings;
  if (ack.ending() == Attempt::REJECTED || ack.no_retry()) return std::nullopt;
  if (ack.ending() == Attempt::OVERLOADED) {
    const Permit* blamed = Blamed(grant, ack);
    const bool probe = blamed != nullptr && blamed->probe;
    if (!probe && ++job.overloads >= settings.max_overloads) return std::nullopt;
    const Duration asked = RetryAfter(ack);
    const Duration least =
        probe && asked == Duration::zero() ? SitOut(job, *blamed->bucket) : asked;
    return std::max(least, Backoff(s, settings, job.overloads));
  }
  const uint32_t own_max = ReadSpec(s, job.id).max_attempts();
  if (++job.failures >= (own_max > 0 ? own_max : settings.max_attempts)) return std::nullopt;
  return Backoff(s, settings, job.failures);
}

void RunAgain(State& s, Job& job) {
  if (const Job* follow_up = s.keys.at(job.key).waiting) {
    return Finish(s, job, {.state = v1::Job::SUPERSEDED, .superseded_by = follow_up->id});
  }
  SaveJob(s, job);
  Place(s, job);
}

}  // namespace

void EndAttempt(State& s, Grant& grant, v1::Ack& ack) {
  Correct(ack);
  TellBuckets(s, grant, ack);
  if (grant.job == nullptr) return;
  Job& job = *std::exchange(grant.job, nullptr);
  const Ending ending = ack.ending();
  job.lane->type->activity.OnEnd(s.now, ending);
  job.lane->type->run_times.Add(s.now - grant.granted_at);
  NoteWork(*job.lane->type, ack);
  if (ending == Attempt::SUCCEEDED) {
    ++job.attempts;
    SetMemo(s, job, ack.memo(), ack.forget());
    return Finish(s, job,
                  {.state = v1::Job::SUCCEEDED, .result = std::move(*ack.mutable_result())});
  }
  s.Note(Level::kInfo, "attempt ended",
         {{"job", job.id},
          {"type", job.lane->type->name},
          {"ending", Attempt::Ending_Name(ending)},
          {"worker", grant.worker->name},
          {"error", Shorten(ack.error(), 300)}});
  if (ending == Attempt::HANDED_BACK && !ack.no_retry()) return RunAgain(s, job);

  ++job.attempts;
  SetMemo(s, job, "", false);
  AddError(s, job, ending, ack.error(), grant.worker->name);
  if (ending == Attempt::CANCELLED) return Finish(s, job, {.state = v1::Job::CANCELLED});
  const std::optional<Duration> wait = Spend(s, job, grant, ack);
  if (!wait) return Finish(s, job, {.state = v1::Job::FAILED});
  job.not_before = s.now + *wait;
  RunAgain(s, job);
}

}  // namespace weir::core

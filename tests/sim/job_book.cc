#include "tests/sim/job_book.h"

#include <algorithm>
#include <vector>

namespace weir::sim {

using v1::Attempt;

const JobBook::Job& JobBook::Start(const v1::Grant& grant, bool mixed) {
  const uint64_t id = grant.job_id();
  Require(unfinished_.contains(id) && jobs_.at(id).state == v1::Job::QUEUED, Rule::kOneOutcome,
          "job {} is granted, but was not waiting", id);
  Job& job = jobs_.at(id);
  Key& key = keys_.at(job.key);
  Require(grant.job().json() == job.spec.json(), Rule::kOneJobPerKey,
          "job {} is granted with {}, but its newest payload is {}", id, grant.job().json(),
          job.spec.json());
  Require(grant.attempt() == job.attempts + 1, Rule::kOneOutcome,
          "job {} is granted as attempt {}, after {}", id, grant.attempt(), job.attempts);
  Require(std::ranges::equal(grant.job().pools(), job.spec.pools()) &&
              grant.job().claims_added() == job.spec.claims_added(),
          Rule::kLimitHolds, "job {} is granted without the claims that it was given", id);
  const bool may_be_forgotten = key.memo_at + terms_.Retention() <= terms_.now;
  Require(grant.memo() == key.memo || (grant.memo().empty() && may_be_forgotten),
          Rule::kNothingLost, R"(job {} gets the memo "{}", not "{}")", id, grant.memo(), key.memo);
  Require(grant.redirect().state() == job.redirect.state(), Rule::kNothingLost,
          R"(job {} goes on from "{}", not "{}")", id, grant.redirect().state(),
          job.redirect.state());
  job.state = v1::Job::RUNNING;
  job.was_mixed |= mixed;
  key.running = std::exchange(key.waiting, 0);
  touched.insert(id);
  return job;
}

void JobBook::EndAttempt(uint64_t id, const v1::Ack& ack, Duration time_left, bool may_yet_load) {
  Job& job = jobs_.at(id);
  Key& key = keys_.at(job.key);
  const v1::TypeConfig& type = terms_.TypeOf(job.spec);
  const uint32_t most = MaxAttemptsOf(id);
  const Attempt::Ending ending =
      !AsksForMore(ack) || AddNeeds(job, ack) ? ack.ending() : Attempt::REJECTED;
  key.running = 0;
  touched.insert(id);

  const bool died = ending == Attempt::LOST || ending == Attempt::TIMED_OUT;
  const bool excused = may_yet_load || (ending == Attempt::LOST && ack.run_alone() && !job.alone &&
                                        !ack.no_retry() && most > 1);
  job.alone = died ? job.alone || ack.run_alone() : job.alone && ending == Attempt::HANDED_BACK;
  if (ending == Attempt::REDIRECTED || ending == Attempt::HANDED_BACK ? ack.no_retry() : true)
    job.last_lost = ending == Attempt::LOST;

  if (ack.interrupted()) job.expires_at = kNever;
  if (ending == Attempt::REDIRECTED) {
    job.redirect = ack.redirect();
    job.time_left = time_left;
    job.expires_at = kNever;
    if (ack.no_retry()) ++job.attempts;
  } else if (ending != Attempt::HANDED_BACK || ack.no_retry()) {
    job.redirect.Clear();
    job.time_left.reset();
    if (!excused) ++job.attempts;
    if (!may_yet_load) job.expires_at = kNever;
    key.memo.clear();
    if (ending == Attempt::SUCCEEDED) {
      if (!ack.forget() && type.on_duplicate() != v1::TypeConfig::ALLOW) key.memo = ack.memo();
      key.memo_at = terms_.now;
      job.version_counts = !ack.forget();
      job.result = ack.result();
      return Finish(id, v1::Job::SUCCEEDED);
    }
    if (ending == Attempt::CANCELLED) return Finish(id, v1::Job::CANCELLED);
    const bool spent = ending == Attempt::OVERLOADED ? ++job.overloads >= type.max_overloads()
                                                     : !excused && ++job.failures >= most;
    if (spent || ending == Attempt::REJECTED || ack.no_retry()) return Finish(id, v1::Job::FAILED);
  }
  Requeue(id);
}

void JobBook::Excuse(uint64_t id, const v1::Ack& ack) {
  Job& job = jobs_.at(id);
  const bool died = ack.ending() == Attempt::LOST || ack.ending() == Attempt::TIMED_OUT;
  job.alone = died && (job.alone || ack.run_alone());
  job.expires_at = kNever;
  keys_.at(job.key).memo.clear();
  Requeue(id);
}

uint32_t JobBook::MaxAttemptsOf(uint64_t id) const {
  const v1::JobSpec& spec = jobs_.at(id).spec;
  return spec.max_attempts() > 0 ? spec.max_attempts() : terms_.TypeOf(spec).max_attempts();
}

void JobBook::Requeue(uint64_t id) {
  Job& job = jobs_.at(id);
  Key& key = keys_.at(job.key);
  key.running = 0;
  touched.insert(id);
  job.superseded_by = key.waiting;
  if (job.superseded_by != 0) return Finish(id, v1::Job::SUPERSEDED);
  job.state = v1::Job::QUEUED;
  key.waiting = id;
}

bool JobBook::AddNeeds(Job& job, const v1::Ack& ack) {
  v1::JobSpec spec = job.spec;
  for (const std::string& claim : ack.claims()) {
    if (std::ranges::none_of(spec.pools(), [&](const auto& own) { return own.starts_with(claim); }))
      spec.add_pools(claim);
  }
  spec.mutable_resources()->MergeFrom(ack.resources());
  if (spec.claims_added() || IsTooHeavy(spec)) return false;
  job.spec = spec;
  job.spec.set_claims_added(true);
  return true;
}

void JobBook::RunAloneNext(uint64_t id) {
  if (!unfinished_.contains(id)) return;
  jobs_.at(id).alone = true;
  touched.insert(id);
}

void JobBook::CancelIfWaiting(uint64_t id) {
  if (!jobs_.contains(id)) return;
  touched.insert(id);
  if (jobs_.at(id).state == v1::Job::QUEUED) Finish(id, v1::Job::CANCELLED);
}

void JobBook::Expire() {
  for (auto next = unfinished_.begin(); next != unfinished_.end();) {
    const uint64_t id = *next++;
    Job& job = jobs_.at(id);
    if (job.state != v1::Job::QUEUED || job.expires_at > terms_.now) continue;
    job.version_counts = false;
    Finish(id, v1::Job::FAILED);
  }
}

void JobBook::Finish(uint64_t id, v1::Job::State state) {
  Job& job = jobs_.at(id);
  job.state = state;
  job.finished_at = terms_.now;
  if (state == v1::Job::CANCELLED) job.version_counts = false;
  if (Key& key = keys_.at(job.key); key.waiting == id) key.waiting = 0;
  unfinished_.erase(id);
  touched.insert(id);

  std::vector<core::CallId> calls;
  for (const auto& [call, awaited] : waiters_) {
    if (awaited == id) calls.push_back(call);
  }
  for (const core::CallId call : calls) Wait(call, id);
}

bool JobBook::MayBeSwept(const Job& job) const {
  const bool failed = job.state == v1::Job::FAILED;
  const Duration kept = failed ? FromProto(terms_.config->failed_retention()) : terms_.Retention();
  return job.state > v1::Job::RUNNING && job.finished_at + kept <= terms_.now;
}

void JobBook::Wait(core::CallId call, uint64_t id) {
  waiters_.erase(call);
  if (!jobs_.contains(id)) return;
  const Job& job = jobs_.at(id);
  if (unfinished_.contains(id)) {
    waiters_[call] = id;
    return;
  }
  const auto* reply = round_.ReplyTo<v1::WaitResponse>(call);
  if (reply == nullptr && round_.said.contains(call) && MayBeSwept(job)) return;
  if (job.superseded_by != 0) return Wait(call, job.superseded_by);
  Require(reply != nullptr && reply->job().id() == id && reply->job().state() == job.state &&
              reply->job().result() == job.result,
          Rule::kOneOutcome, "call {} is not told how job {} ended", call, id);
}

void JobBook::CheckWaitersStillWait() const {
  for (const auto& [call, id] : waiters_) {
    Require(!round_.said.contains(call), Rule::kOneOutcome,
            "call {} is answered, but job {} has not ended", call, id);
  }
}

void JobBook::Compare(uint64_t id, const Said& got, Duration wall_ahead) {
  Job& job = jobs_.at(id);
  touched.erase(id);
  const auto* response = As<v1::GetResponse>(got);
  if (response == nullptr)
    return Require(MayBeSwept(job), Rule::kNothingLost, "job {} is gone", id);

  const v1::Job& theirs = response->job();
  const bool scheduled = theirs.state() == v1::Job::SCHEDULED;
  Require(theirs.spec().json() == job.spec.json(), Rule::kNothingLost,
          "job {} has the payload {}, not {}", id, theirs.spec().json(), job.spec.json());
  Require((scheduled ? v1::Job::QUEUED : theirs.state()) == job.state, Rule::kOneOutcome,
          "job {} is {}, not {}", id, v1::Job::State_Name(theirs.state()),
          v1::Job::State_Name(job.state));
  Require(theirs.attempts() == job.attempts + (job.state == v1::Job::RUNNING ? 1 : 0),
          Rule::kOneOutcome, "job {} shows {} attempts, but {} have ended", id, theirs.attempts(),
          job.attempts);
  Require(theirs.run_alone() == (job.alone && unfinished_.contains(id)), Rule::kOnlyGuiltyPays,
          "job {} is {}to run alone", id, job.alone ? "not " : "");
  Require(theirs.result() == job.result && theirs.superseded_by() == job.superseded_by,
          Rule::kOneOutcome, "job {} has another outcome than the one accepted", id);
  const int64_t start = theirs.start_at().seconds() * 1'000'000 + theirs.start_at().nanos() / 1'000;
  job.start_at = scheduled ? TimeFromMicros(start) - wall_ahead : Time::min();
  job.ready_by = std::max({job.ready_by, job.start_at, terms_.now});
}

void JobBook::Compare(const v1::StatsResponse& stats) const {
  for (const v1::TypeStats& type : stats.types()) {
    uint64_t waiting = 0;
    uint64_t running = 0;
    for (const uint64_t id : unfinished_) {
      const Job& job = jobs_.at(id);
      if (job.spec.type() == type.name()) ++(job.state == v1::Job::RUNNING ? running : waiting);
    }
    const uint64_t theirs = type.scheduled() + type.queued();
    Require(theirs == waiting && type.running() == running,
            theirs + type.running() < waiting + running ? Rule::kNothingLost : Rule::kOneOutcome,
            "type {} has {} jobs waiting and {} running, not {} and {}", type.name(), theirs,
            type.running(), waiting, running);
  }
}

}  // namespace weir::sim

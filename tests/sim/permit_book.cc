#include "tests/sim/permit_book.h"

#include <algorithm>

#include "tests/sim/batches.h"
#include "tests/sim/capacity.h"
#include "tests/sim/menu.h"

namespace weir::sim {

using v1::Attempt;

void PermitBook::WorkStarted(uint64_t token) {
  Require(work_.emplace(token, Work()).second, Rule::kOneOutcome, "token {} runs twice", token);
  Require(!released_.contains(token), Rule::kLimitHolds,
          "token {} starts after its permits were given back", token);
}

void PermitBook::WorkEnded(uint64_t token, Time now, bool complete) {
  work_.at(token) = {now, complete};
}

void PermitBook::Add(const v1::Grant& granted, const v1::Hello& worker,
                     const v1::PermitSpec* permit) {
  const uint64_t token = granted.token();
  Require(token > last_token(), Rule::kOneOutcome, "token {} is no higher than an earlier one",
          token);
  Grant grant{.mixed = IsMixed(granted), .instance = worker.instance()};
  if (permit != nullptr) {
    grant.claims = Terms::ClaimsOf(*permit);
  } else {
    StartJobs(granted, worker, grant);
  }
  for (Claim& claim : grant.claims) {
    claim.spacing = terms_.SpacingOf(claim);
    Take(claim, token, grant.jobs.size() > 1);
  }
  jobs_of_[token] = grant.jobs;
  grants_[token] = std::move(grant);
}

void PermitBook::StartJobs(const v1::Grant& granted, const v1::Hello& worker, Grant& grant) {
  const uint64_t token = granted.token();
  for (const v1::Grant* each : JobsIn(granted)) {
    const JobBook::Job& job = jobs_.Start(*each, grant.mixed);
    Require(!IsKeyHeld(job.key), Rule::kOneJobPerKey, "token {} takes {}, which a grant holds",
            token, job.key);
    Require(!terms_.paused.contains(job.spec.type()), Rule::kLimitHolds,
            "token {} is of a paused type", token);
    Require(!job.alone || TokensOf(grant.instance).empty(), Rule::kOnlyGuiltyPays,
            "job {} is to run alone, but {} has other work", each->job_id(), grant.instance);
    grant.jobs.push_back(each->job_id());
    grant.keys.push_back(job.key);
    grant.claims_of_jobs.push_back(terms_.ClaimsOf(job.spec, job.redirect));
  }
  const JobBook::Job& first = jobs_.all().at(grant.jobs[0]);
  grant.alone = first.alone;
  grant.claims =
      granted.batch().empty() ? grant.claims_of_jobs[0] : CheckBatch(terms_, worker, granted);
  grant.resources = terms_.ResourcesOf(first.spec);
  CheckResourcesIn(granted, grant.resources);
  CheckCapacity(worker, token, grant.resources, ResourcesOn(grant.instance));
  grant.loading = !loads_.FirstAwaited(grant.instance, grant.resources).empty();
  StartTimeout(grant);
}

void PermitBook::StartTimeout(Grant& grant) {
  const auto is_left = [&](uint64_t id) { return !grant.dropped.contains(id); };
  const JobBook::Job& job = jobs_.all().at(*std::ranges::find_if(grant.jobs, is_left));
  const v1::TypeConfig& type = terms_.TypeOf(job.spec);
  const Duration to_load = type.has_load_timeout() ? FromProto(type.load_timeout()) : 10min;
  grant.due = grant.timeout_at =
      terms_.now + (grant.loading ? to_load : job.time_left.value_or(terms_.TimeoutOf(job.spec)));
}

void PermitBook::FollowLoads(const std::string& instance) {
  for (auto& [token, grant] : grants_) {
    if (grant.instance != instance || grant.stopped) continue;
    const bool loading = !loads_.FirstAwaited(instance, grant.resources).empty();
    if (loading == grant.loading || (loading && grant.reported)) continue;
    grant.loading = loading;
    grant.reported = true;
    StartTimeout(grant);
  }
}

void PermitBook::Take(const Claim& claim, uint64_t token, bool batch) {
  const uint32_t used = Used(claim, /*count_doubtful=*/false) + claim.weight;
  const uint32_t limit = terms_.paused.contains(claim.pool) ? 0 : terms_.LimitOf(claim);
  Require(used <= limit, Rule::kLimitHolds, "token {} takes {}:{} to {}, over its limit of {}",
          token, claim.pool, claim.key, used, limit);

  const Duration spacing = terms_.SpacingOf(claim);
  if (spacing == 0s) return;
  // A batch goes as soon as one of its jobs could, and owes the rest.
  const uint32_t burst = terms_.PoolOf(claim).burst();
  const uint32_t spare = burst - std::min(burst, batch ? 1 : claim.weight);
  const Time earned_at = earned_at_[claim.pool].try_emplace(claim.key, terms_.now).first->second;
  Require(earned_at <= terms_.now + spare * spacing && (!batch || claim.paid * spacing <= 1s),
          Rule::kLimitHolds, "token {} is over the rate of {}:{}", token, claim.pool, claim.key);
  Pay(claim, claim.paid);
}

void PermitBook::Pay(const Claim& claim, int64_t weight) {
  const Claim now{.pool = claim.pool, .key = terms_.HasKeys(claim) ? claim.key : ""};
  const Duration cost = weight * terms_.SpacingOf(now);
  const auto add = [&](Time& earned) { earned = std::max(earned, terms_.now) + cost; };
  add(earned_at_[now.pool][now.key]);
  // A refund is certain only if the same rate was paid.
  if (weight > 0 || (now.key == claim.key && claim.spacing == terms_.SpacingOf(now)))
    add(earned_by_[{now.pool, now.key}]);
}

// The real cost takes the place of what was paid. A job that comes back for more has used nothing.
void PermitBook::Settle(const Grant& grant, const v1::Ack& ack) {
  for (const Claim& claim : grant.claims) {
    if (const auto use = std::ranges::find(ack.used(), claim.pool, &v1::Use::pool);
        use != ack.used().end()) {
      Pay(claim, static_cast<int64_t>(use->weight()) - claim.paid);
      continue;
    }
    if (!grant.stopped && !ack.load_failed().empty()) Pay(claim, -int64_t{claim.paid});
    for (size_t i = 0; !grant.stopped && i < grant.jobs.size(); ++i) {
      const bool batch = grant.jobs.size() > 1;
      if (batch && ack.batch().empty()) break;
      if (!AsksForMore(batch ? ack.batch(static_cast<int>(i)) : ack)) continue;
      for (const Claim& own : grant.claims_of_jobs[i]) {
        if (own.pool == claim.pool && own.key == claim.key) Pay(claim, -int64_t{own.weight});
      }
    }
  }
}

void PermitBook::Release(uint64_t token, const v1::Ack& ack) {
  const auto work = work_.find(token);
  Require(work == work_.end() || work->second.ended_at <= round_.now, Rule::kLimitHolds,
          "the permits of token {} are given back while its work runs", token);
  Require(ack.ending() != Attempt::SUCCEEDED || (work != work_.end() && work->second.complete),
          Rule::kOneOutcome, "token {} succeeds, but its work was not done", token);
  released_.insert(token);

  Grant& grant = grants_.at(token);
  Settle(grant, ack);
  if (!grant.stopped && ack.ending() == Attempt::SUCCEEDED)
    loads_.Succeeded(grant.instance, grant.resources);
  if (!grant.stopped) EndAttempt(grant, ack);
  if (grant.stopped == Attempt::TIMED_OUT && ack.run_alone() && !grant.loading) {
    for (const uint64_t job : grant.jobs) jobs_.RunAloneNext(job);
  }
  grant.instance.clear();
  grant.released_at = terms_.now;
  const Attempt::Ending ending = grant.stopped.value_or(ack.ending());
  if (ending == Attempt::TIMED_OUT || ending == Attempt::CANCELLED || ending == Attempt::LOST ||
      (ending == Attempt::HANDED_BACK && ack.interrupted())) {
    return Linger(token);
  }
  grants_.erase(token);
}

void PermitBook::ReleaseUndelivered(uint64_t token) {
  Require(!work_.contains(token), Rule::kOneOutcome, "token {} ran, but counts as undelivered",
          token);
  v1::Ack ack;
  ack.set_ending(Attempt::HANDED_BACK);
  Release(token, ack);
}

void PermitBook::EndAttempt(Grant& grant, const v1::Ack& ack) {
  const Attempt::Ending ending = ack.ending();
  if (ending == Attempt::OVERLOADED || ending == Attempt::TIMED_OUT ||
      std::ranges::count(ack.batch(), Attempt::OVERLOADED, &v1::Ack::ending) > 0) {
    for (const Claim& claim : grant.claims) overloaded_at_[claim.pool] = terms_.now;
  }
  grant.due = kNever;
  if (!ack.load_failed().empty()) loads_.Failed(grant.instance, ack.load_failed());
  // Nothing says which of a batch's jobs was at fault, so it is split.
  const bool splits = grant.jobs.size() > 1 && !ack.no_retry() && ack.load_failed().empty() &&
                      (ending == Attempt::FAILED || ending == Attempt::TIMED_OUT ||
                       ending == Attempt::REJECTED || ending == Attempt::LOST);
  for (int i = 0; i < std::ssize(grant.jobs); ++i) {
    const uint64_t job = grant.jobs[i];
    if (grant.dropped.contains(job)) continue;
    if (splits && jobs_.MaxAttemptsOf(job) > 1) {
      jobs_.Excuse(job, ack);
    } else {
      EndAttemptOf(grant, job, ack.batch().empty() ? ack : ack.batch(i));
    }
  }
}

void PermitBook::EndAttemptOf(const Grant& grant, uint64_t job, const v1::Ack& ack) {
  const v1::JobSpec& spec = jobs_.all().at(job).spec;
  if (!ack.load_failed().empty()) return jobs_.EndAttempt(job, ack, {}, loads_.MayYetLoad(spec));
  auto& streaks = streaks_[spec.type()];
  if (ack.ending() == Attempt::SUCCEEDED) {
    streaks.erase(grant.instance);
    for (auto& [instance, streak] : streaks) ++streak.successes_elsewhere;
  } else if (ack.ending() == Attempt::FAILED || ack.ending() == Attempt::TIMED_OUT) {
    ++streaks[grant.instance].failures;
  }
  jobs_.EndAttempt(job, ack, std::max<Duration>(grant.timeout_at - terms_.now, 1us),
                   /*may_yet_load=*/false);
}

PermitBook::Streak PermitBook::StreakOf(const std::string& instance,
                                        const std::string& type) const {
  const bool any = streaks_.contains(type) && streaks_.at(type).contains(instance);
  return any ? streaks_.at(type).at(instance) : Streak();
}

void PermitBook::ForgetFailures(const std::string& instance) {
  for (auto& [type, streaks] : streaks_) streaks.erase(instance);
}

void PermitBook::Stop(uint64_t token, Attempt::Ending reason) {
  Grant& grant = grants_.at(token);
  v1::Ack ack;
  ack.set_ending(reason);
  if (reason == Attempt::TIMED_OUT && grant.loading) {
    const std::string awaited = loads_.FirstAwaited(grant.instance, grant.resources);
    ack.set_load_failed(awaited.empty() ? grant.resources[0].name : awaited);
  }
  EndAttempt(grant, ack);
  grant.stopped = reason;
}

void PermitBook::Linger(uint64_t token) {
  Grant& grant = grants_.at(token);
  const auto until = [&](const Claim& claim) {
    return grant.released_at + FromProto(terms_.PoolOf(claim).linger());
  };
  std::erase_if(grant.claims, [&](const Claim& claim) { return until(claim) <= terms_.now; });
  grant.due = kNever;
  for (const Claim& claim : grant.claims) grant.due = std::min(grant.due, until(claim));
  if (grant.claims.empty()) grants_.erase(token);
}

void PermitBook::Cancel(uint64_t job) {
  jobs_.CancelIfWaiting(job);
  for (auto& [token, grant] : grants_) {
    if (!grant.IsRunning() || !grant.Covers(job) || grant.dropped.contains(job)) continue;
    if (grant.dropped.size() + 1 == grant.jobs.size()) return Stop(token, Attempt::CANCELLED);
    grant.dropped.insert(job);
    v1::Ack ack;
    ack.set_ending(Attempt::CANCELLED);
    return EndAttemptOf(grant, job, ack);
  }
}

void PermitBook::FireTimers() {
  for (auto next = grants_.begin(); next != grants_.end();) {
    auto& [token, grant] = *next++;
    if (grant.due > terms_.now) continue;
    grant.instance.empty() ? Linger(token) : Stop(token, Attempt::TIMED_OUT);
  }
}

void PermitBook::Reconfigure(const v1::Config& old) {
  for (const char* name : kPools) {
    const v1::PoolConfig& was = old.pools().at(name);
    const v1::PoolConfig& is = terms_.config->pools().at(name);
    if (was.rate() != is.rate() || was.per_key() != is.per_key()) ForgetRate(name);
  }
  for (auto& [token, grant] : grants_) {
    for (Claim& claim : grant.claims) {
      if (!claim.key.empty() && !terms_.HasKeys(claim)) claim.key_dropped = true;
    }
  }
}

// Work that ended in time while the coordinator was down gets a lease to say so.
void PermitBook::Restart() {
  for (auto& [token, grant] : grants_) {
    if (!grant.IsRunning()) continue;
    grant.reported = false;
    grant.due = std::max(grant.timeout_at, terms_.now + FromProto(terms_.config->lease()));
  }
}

void PermitBook::Compare(const v1::StatsResponse& stats) const {
  for (const v1::PoolStats& pool : stats.pools()) {
    uint64_t held = 0;
    for (const auto& [token, grant] : grants_) {
      for (const Claim& claim : grant.claims) held += claim.pool == pool.name() ? claim.weight : 0;
    }
    Require(pool.used() == held, Rule::kNoLeakOrIdle, "pool {} has {} in use, but grants hold {}",
            pool.name(), pool.used(), held);
  }
}

std::set<uint64_t> PermitBook::TokensOf(const std::string& instance) const {
  std::set<uint64_t> tokens;
  for (const auto& [token, grant] : grants_) {
    if (grant.instance == instance) tokens.insert(token);
  }
  return tokens;
}

std::vector<Resources> PermitBook::ResourcesOn(const std::string& instance) const {
  std::vector<Resources> all;
  for (const auto& [token, grant] : grants_) {
    if (grant.instance == instance) all.push_back(grant.resources);
  }
  return all;
}

bool PermitBook::IsKeyHeld(const std::string& key) const {
  return std::ranges::any_of(
      grants_, [&](const auto& entry) { return std::ranges::count(entry.second.keys, key) > 0; });
}

uint32_t PermitBook::Used(const Claim& claim, bool count_doubtful) const {
  const bool per_key = terms_.HasKeys(claim);
  uint32_t used = 0;
  for (const auto& [token, grant] : grants_) {
    for (const Claim& held : grant.claims) {
      if (held.pool != claim.pool) continue;
      if (!per_key || (held.key_dropped ? count_doubtful : held.key == claim.key)) {
        used += held.weight;
      }
    }
  }
  return used;
}

bool PermitBook::SurelyHasRoom(const Claim& claim, const v1::PoolStats& stats, Time time) const {
  const v1::PoolConfig& pool = terms_.PoolOf(claim);
  const uint32_t used = Used(claim, /*count_doubtful=*/true);
  if (terms_.paused.contains(claim.pool) || used + claim.weight > terms_.LimitOf(claim)) {
    return false;
  }
  const auto earned = earned_by_.find({claim.pool, claim.key});
  if (earned != earned_by_.end() && time < earned->second) return false;
  if (pool.has_adaptive() && used > 0 &&
      used + claim.weight >
          (terms_.HasKeys(claim) ? pool.adaptive().min() : stats.working_limit())) {
    return false;
  }
  const auto overloaded = overloaded_at_.find(claim.pool);
  const bool may_be_open = pool.has_breaker() && overloaded != overloaded_at_.end() &&
                           (terms_.HasKeys(claim) || stats.has_open_until());
  return !may_be_open || (used == 0 && time >= overloaded->second + kLongestHold);
}

}  // namespace weir::sim

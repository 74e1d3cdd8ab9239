#include "tests/sim/work_checker.h"

#include <algorithm>

#include "tests/sim/capacity.h"
#include "tests/sim/sequence_checker.h"

namespace weir::sim {
namespace {

std::string NameOfKey(const v1::JobSpec& spec) { return spec.type() + "/" + spec.key(); }
// Menu::NewQuickJob numbers them.
uint64_t PayloadOf(const v1::JobSpec& spec) { return std::stoull(spec.json()); }

}  // namespace

void WorkChecker::Committed(Round round) {
  stats_ = *As<v1::StatsResponse>(round.answers.front());
  for (const auto& [to, said] : round.said) {  // Nobody may have heard it.
    const auto* work = As<v1::WorkResponse>(said);
    for (int i = 0; work != nullptr && i < work->grants_size(); ++i) Pay(work->grants(i).job());
    const auto* submit = As<v1::SubmitResponse>(said);
    for (int i = 0; submit != nullptr && i < submit->answers_size(); ++i) {
      const v1::JobSpec& spec = submitted_.at(to).at(i);
      stored_.insert(PayloadOf(spec));
      uint64_t& newest = newest_of_key_[NameOfKey(spec)];
      newest = std::max(newest, submit->answers(i).id());
    }
  }
  if (std::ranges::count(stats_.workers(), "unknown", &v1::WorkerStats::name) > 0 &&
      round.started_with) {
    world_.Count("restarts with candidates");
  }
}

void WorkChecker::Asked(const core::Command& command, const std::vector<v1::JobSpec>& jobs) {
  calls_[command.from] = command.request;
  submitted_[command.from] = jobs;
  if (const auto* cancel = RequestIn<v1::CancelRequest>(command.request))
    maybe_cancelled_.insert(cancel->id());
  // A resume counts from when it is asked for, as its answer may be lost.
  if (const auto* pause = RequestIn<v1::SetPausedRequest>(command.request)) {
    const std::string name = pause->pool() + pause->type();
    paused_.erase(name);
    last_pause_[name] = command.from;
  }
}

void WorkChecker::Heard(core::CallId to, const Said& said) {
  if (const auto* work = As<v1::WorkResponse>(said)) {
    for (const v1::Grant& grant : work->grants()) Granted(grant);
  } else if (calls_.contains(to)) {
    Answered(calls_.at(to), to, said);
  }
}

void WorkChecker::Answered(const Request::Body& request, core::CallId call, const Said& said) {
  if (const auto* cancel = As<v1::CancelResponse>(said)) cancelled_.insert(cancel->job().id());
  if (As<v1::SetPausedResponse>(said) != nullptr) {
    const auto& asked = *RequestIn<v1::SetPausedRequest>(request);
    const std::string name = asked.pool() + asked.type();
    if (last_pause_.at(name) == call && asked.paused()) paused_.insert(name);
  }
  if (const auto* submit = As<v1::SubmitResponse>(said)) {
    for (int i = 0; i < submit->answers_size(); ++i) {
      const v1::Answer& answer = submit->answers(i);
      const v1::JobSpec& spec = submitted_.at(call).at(i);
      if (answer.outcome() != v1::Answer::CREATED && answer.outcome() != v1::Answer::REPLACED)
        continue;
      owed_[NameOfKey(spec)] = {PayloadOf(spec), answer.id()};
    }
  }
}

void WorkChecker::Pay(const v1::JobSpec& spec) {
  uint64_t& newest = granted_[NameOfKey(spec)];
  newest = std::max(newest, PayloadOf(spec));
}

void WorkChecker::GrantedEarly(const v1::Grant& grant, bool deposed) {
  // A restart would not know which worker's room it takes.
  Require(grant.resources().empty(), Rule::kLimitHolds, "token {} has resources, but leaves early",
          grant.token());
  Granted(grant, deposed);
}

void WorkChecker::Granted(const v1::Grant& grant, bool deposed) {
  const uint64_t token = grant.token();
  const uint64_t id = grant.job_id();
  const v1::JobSpec& spec = grant.job();
  Require(grants_.emplace(token, grant).second, Rule::kOneOutcome, "token {} is granted twice",
          token);
  world_.Count("grants");
  CheckResourcesIn(grant, terms_.ResourcesOf(spec));
  Pay(spec);
  if (deposed) return;  // It is as though the grant had been sent before the takeover, and delayed.
  Require(!cancelled_.contains(id), Rule::kOneOutcome, "job {} is granted after it was cancelled",
          id);
  const bool in_pause = paused_.contains(spec.type()) ||
                        std::ranges::any_of(terms_.ClaimsOf(spec, {}), [&](const Claim& claim) {
                          return paused_.contains(claim.pool);
                        });
  Require(!in_pause, Rule::kLimitHolds, "token {} is granted during a pause", token);
  if (!died_in_.contains(id)) return;
  const v1::Grant& before = grants_.at(died_in_.at(id));
  // A job that was lost before is not charged again if it had company. One that was loading may
  // have been excused for that first.
  Require(before.job().json() != spec.json() || grant.attempt() > before.attempt() ||
              before.attempt() > 1 || !before.resources().empty(),
          Rule::kOneOutcome, "job {} runs attempt {} again, after its worker died in it", id,
          grant.attempt());
}

void WorkChecker::WorkStarted(uint64_t token) {
  const v1::Grant& grant = grants_.at(token);
  Require(stored_.contains(PayloadOf(grant.job())), Rule::kNothingLost,
          "token {} runs a payload that is not on the disk", token);
  Require(token > std::exchange(token_of_key_[NameOfKey(grant.job())], token), Rule::kOneOutcome,
          "token {} is no higher than an earlier one of its key", token);
  uint64_t& newest = started_[NameOfKey(grant.job())];
  Require(PayloadOf(grant.job()) >= std::exchange(newest, PayloadOf(grant.job())),
          Rule::kOneJobPerKey, "token {} runs an older payload than its key's last", token);
  std::map<std::pair<std::string, std::string>, uint32_t> used;
  for (const uint64_t other : running_) {
    Require(NameOfKey(grants_.at(other).job()) != NameOfKey(grant.job()), Rule::kOneJobPerKey,
            "tokens {} and {} run one key at once", other, token);
  }
  if (!grant.job().sequence().empty()) CheckSequence(grant);
  running_.insert(token);
  for (const uint64_t each : running_) {
    for (const Claim& claim : terms_.ClaimsOf(grants_.at(each).job(), {})) {
      const uint32_t sum = used[{claim.pool, claim.key}] += claim.weight;
      Require(sum <= terms_.LimitOf(claim), Rule::kLimitHolds,
              "with token {}, work of weight {} runs in {}:{}", token, sum, claim.pool, claim.key);
    }
  }
}

// Nothing is retried by hand in these runs, so ids give the order.
void WorkChecker::CheckSequence(const v1::Grant& grant) {
  const uint64_t last = std::exchange(token_of_sequence_[SequenceOf(grant.job())], grant.token());
  world_.Count("quick turns in sequences");
  if (last == 0) return;
  Require(!running_.contains(last), Rule::kInOrder, "tokens {} and {} run one sequence at once",
          last, grant.token());
  Require(grants_.at(last).job_id() <= grant.job_id(), Rule::kInOrder,
          "job {} starts after job {} of its sequence", grant.job_id(), grants_.at(last).job_id());
}

void WorkChecker::WorkEnded(uint64_t token, bool /*complete*/) { running_.erase(token); }

bool WorkChecker::IsDrained() const {
  return running_.empty() && std::ranges::all_of(stats_.types(), [](const v1::TypeStats& type) {
           return type.scheduled() + type.queued() + type.running() + type.waiting() == 0;
         });
}

void WorkChecker::CheckNothingIsLeft() const {
  CheckStatsAtRest(stats_);
  for (const auto& [key, owed] : owed_) {
    const auto& [payload, id] = owed;
    // A submission whose answer was lost may have superseded it.
    const bool cancelled =
        maybe_cancelled_.contains(id) || maybe_cancelled_.contains(newest_of_key_.at(key));
    Require(cancelled || (granted_.contains(key) && granted_.at(key) >= payload),
            Rule::kNothingLost, "payload {} of job {} was never granted", payload, id);
  }
}

}  // namespace weir::sim

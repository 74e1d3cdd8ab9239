#include "tests/sim/pipeline_checker.h"

#include <algorithm>
#include <iterator>
#include <span>

#include "common/spec.h"
#include "common/status.h"
#include "tests/sim/batches.h"
#include "tests/sim/capacity.h"
#include "tests/sim/menu.h"
#include "tests/sim/output_checker.h"

namespace weir::sim {
namespace {

// More ids than one round can use.
constexpr uint64_t kIdsAhead = 80;

// "TOKEN.POSITION" for a child, and otherwise empty.
std::string TagOf(const v1::JobSpec& spec) {
  if (spec.has_blob()) return spec.parent() == 0 ? "" : spec.blob().id();
  constexpr std::string_view kLabel = R"("tag":")";
  const size_t label = spec.json().find(kLabel);
  if (label == std::string::npos) return "";
  const size_t start = label + kLabel.size();
  return spec.json().substr(start, spec.json().size() - start - 2);
}

// Of a SaveRequest, a Children or a Grant.
std::string CheckpointIn(const auto& message) {
  std::string checkpoint = message.checkpoint();
  for (const v1::Blob& blob : message.checkpoint_blobs()) checkpoint += " with " + blob.id();
  return checkpoint;
}

bool IsFinal(v1::Job::State state) {
  return state == v1::Job::SUCCEEDED || state == v1::Job::SUPERSEDED;
}

}  // namespace

std::vector<Request> PipelineChecker::Questions(bool starting) {
  asked_.clear();
  if (!starting && !round_.wrote && round_.said.empty()) return {};
  for (const auto& [id, job] : jobs_) {
    if (!job.gone && (deploys_ || !IsFinal(job.seen.state()))) asked_.push_back(id);
  }
  const uint64_t ahead = starting || round_.wrote ? kIdsAhead : 0;
  for (uint64_t id = highest_id_ + 1; id <= highest_id_ + ahead; ++id) asked_.push_back(id);
  std::vector<Request> questions = {v1::StatsRequest(), v1::ListSchedulesRequest()};
  for (const uint64_t id : asked_) questions.push_back(About<v1::GetRequest>(id));
  if (signals_) std::ranges::move(signals_->Questions(round_), std::back_inserter(questions));
  return questions;
}

void PipelineChecker::Committed(Round round) {
  for (const core::Command& command : round_.commands) Enter(command);
  if (deploys_) deploys_->Enter(round_);
  if (!round.answers.empty()) {
    stats_ = round.answers[0];
    if (As<v1::StatsResponse>(stats_)->memory().held_parents() > 0) {
      world_.Count("rounds with children held for memory");
      Require(round_.memory_full || round_.work_left, Rule::kNoLeakOrIdle,
              "children are held while memory has room");
    }
    for (size_t i = 0; i < asked_.size(); ++i) See(asked_[i], round.answers.at(2 + i));
    if (!round.started_with) CheckSchedules(*As<v1::ListSchedulesResponse>(round.answers[1]));
    const bool has_restarted = round.started_with != nullptr;
    if (signals_)
      signals_->Check(round_, std::span(round.answers).subspan(2 + asked_.size()), has_restarted);
    if (sequences_) sequences_->Check(round_, has_restarted);
  }
  for (const uint64_t id : std::exchange(replaced_, {})) NoteReplaced(jobs_.at(id));
  if (teams_) teams_->Check(round_, terms_.config, round.started_with != nullptr);
  if (deploys_ && terms_.config) {
    deploys_->Check(round_, round.started_with ? nullptr : As<v1::StatsResponse>(stats_),
                    terms_.Retention(), [this](uint64_t id) { return IsAtWork(id); });
  }
  for (const auto& [stream, said] : round_.said) {
    if (const auto* response = As<v1::WorkResponse>(said)) {
      for (const v1::Grant& grant : response->grants()) CheckGrant(stream, grant);
    }
  }
  round_ = std::move(round);
  if (round_.started_with) terms_.config = round_.started_with;
}

void PipelineChecker::Enter(const core::Command& command) {
  const Request::Body& request = command.request;
  if (const auto* reload = std::get_if<core::Reload>(&request)) terms_.config = reload->config;
  if (const auto* connect = std::get_if<core::Connect>(&request))
    streams_[command.from] = connect->hello;
  if (const auto* set = RequestIn<v1::SetPoolRequest>(request)) terms_.Enter(*set);
  if (const auto* reset = RequestIn<v1::ResetPoolRequest>(request)) terms_.Enter(*reset);
  const auto* release = RequestIn<v1::ReleaseRequest>(request);
  const auto* cancel = RequestIn<v1::CancelRequest>(request);
  if (release != nullptr || cancel != nullptr) {
    for (auto& [token, grant] : grants_) {
      grant.forced |= release != nullptr
                          ? release->force() && release->token() == token
                          : cancel->force() && std::ranges::count(grant.jobs, cancel->id()) > 0;
    }
  }
  CheckFollowUp(command);
  const auto* save = RequestIn<v1::SaveRequest>(request);
  if (save != nullptr && save->has_checkpoint() &&
      round_.ReplyTo<v1::SaveResponse>(command.from) != nullptr) {
    jobs_.at(grants_.at(save->token()).jobs.at(0)).checkpoint = CheckpointIn(*save);
  }
  const auto* retry = RequestIn<v1::RetryRequest>(request);
  const auto* retried = round_.ReplyTo<v1::RetryResponse>(command.from);
  if (retried != nullptr && retry->from_start() && retried->answers(0).id() == retry->id()) {
    jobs_.at(retry->id()).restarted = true;
    world_.Count("retries from the start");
  }
  const auto* report = std::get_if<core::Acknowledge>(&request);
  if (report == nullptr) return;
  for (const v1::Ack& ack : report->acks) {
    if (ack.ending() == v1::Attempt::WAITING) grants_.at(ack.token()).wait = ack.wait();
  }
}

void PipelineChecker::CheckFollowUp(const core::Command& command) {
  const auto* submit = std::get_if<core::Submit>(&command.request);
  const auto* response = round_.ReplyTo<v1::SubmitResponse>(command.from);
  if (response == nullptr || submit->parts.at(0).within.empty()) return;
  const uint64_t token = submit->parts[0].within[0];
  const uint64_t sender = grants_.at(token).jobs.at(0);
  const v1::Answer& answer = response->answers(0);
  // The round's other commands may have ended the attempt first.
  if (round_.commands.size() > 1 || jobs_.at(sender).token != token ||
      jobs_.at(sender).seen.state() != v1::Job::RUNNING) {
    return;
  }
  Require(answer.id() != sender, Rule::kNothingLost, "job {} is answered with itself", sender);
  if (answer.outcome() != v1::Answer::CREATED) return;
  follows_[answer.id()] = sender;
  world_.Count("follow-ups");
}

void PipelineChecker::NoteReplaced(const Job& parent) {
  for (const uint64_t token : running_) {
    for (const uint64_t id :
         grants_.contains(token) ? grants_.at(token).jobs : std::vector<uint64_t>()) {
      const v1::Job& child = jobs_.at(id).seen;
      if (child.state() != v1::Job::CANCELLED || child.retries() > 0 ||
          !TagOf(child.spec()).starts_with(fmt::format("{}.", parent.waited_in))) {
        continue;
      }
      must_stop_.emplace(KeyOf(parent.seen.spec()), std::pair(id, token));
      world_.Count("children stopped for a successor");
    }
  }
}

void PipelineChecker::See(uint64_t id, const Said& answer) {
  const auto* response = As<v1::GetResponse>(answer);
  if (response == nullptr) {
    // Holders' requests take ids too.
    if (MessageOf(std::get<absl::Status>(answer)).ends_with("retention"))
      highest_id_ = std::max(highest_id_, id);
    if (jobs_.contains(id)) SeeGone(id);
    return;
  }
  CheckKeepsOthersData(answer);
  const v1::Job& now = response->job();
  CheckNoGapInOutput(now);
  const bool is_new = !jobs_.contains(id);
  Job& job = jobs_[id];
  highest_id_ = std::max(highest_id_, id);
  if (IsFinal(job.seen.state())) return;
  if (std::exchange(job.restarted, false)) {
    job.waited_in = 0;
    job.checkpoint.reset();
  } else if (now.waits() > job.seen.waits()) {
    const std::optional<v1::Children>& wait = grants_.at(job.waited_in = job.token).wait;
    Require(wait && now.waits() == job.seen.waits() + 1 && complete_.contains(job.token),
            Rule::kOneOutcome, "job {} has begun a wait that it did not ask for", id);
    if (wait->has_checkpoint()) job.checkpoint = CheckpointIn(*wait);
    world_.Count(wait->signal().empty() ? "waits for children" : "waits for signals");
  }
  Require(now.state() != v1::Job::SUCCEEDED ||
              (now.result() == ResultOf(job.token) && complete_.contains(job.token)),
          Rule::kOneOutcome, "job {} succeeds, but not by the work of its last grant", id);
  // It may have finished and been retried within the round, and is then newly submitted.
  job.has_finished |=
      (IsFinished(now.state()) && now.state() != v1::Job::SUPERSEDED) ||
      (!is_new && FromProto(now.submitted_at()) != FromProto(job.seen.submitted_at()));
  if (now.state() == v1::Job::SUPERSEDED && job.seen.state() == v1::Job::WAITING)
    replaced_.push_back(id);
  if (IsFinished(now.state()) || now.retries() != job.seen.retries()) job.awaited = false;
  if (!job.awaited && IsAwaited(now)) {
    job.awaited = true;
    if (now.retries() > 0) world_.Count("retried children that are waited for");
  }
  job.seen = now;
  if (teams_) teams_->See(now);
  if (deploys_) deploys_->See(now);
  if (signals_) signals_->See(now);
  if (sequences_) sequences_->See(now, round_);
  if (is_new) SeeNew(now);
}

void PipelineChecker::SeeGone(uint64_t id) {
  Job& job = jobs_.at(id);
  job.gone = true;
  if (teams_) teams_->SeeGone(id);
  if (deploys_) deploys_->SeeGone(id);
  if (signals_) signals_->SeeGone(id);
  if (sequences_) sequences_->SeeGone(id);
  if (IsFinished(job.seen.state())) return;
  // The DeployChecker knows which may have been deleted.
  Require(deploys_.has_value(), Rule::kNothingLost, "job {} is gone", id);
  job.seen.set_state(v1::Job::CANCELLED);
  job.end_unseen = job.has_finished = true;
  job.awaited = false;
}

// Only without keys is a child sure to be the job that its parent waits for.
bool PipelineChecker::IsAwaited(const v1::Job& child) const {
  const v1::JobSpec& spec = child.spec();
  if (IsFinished(child.state()) || spec.parent() == 0 || spec.type() != "allow") return false;
  const Job& parent = jobs_.at(spec.parent());
  return parent.seen.state() == v1::Job::WAITING && parent.seen.behind() == 0 &&
         TagOf(spec).starts_with(fmt::format("{}.", parent.waited_in));
}

bool PipelineChecker::IsAtWork(uint64_t id) const {
  const uint64_t token = jobs_.at(id).token;
  return running_.contains(token) && !grants_.at(token).forced;
}

void PipelineChecker::SeeNew(const v1::Job& job) {
  world_.Count("jobs");
  if (job.spec().has_at()) SeeTick(job);
  const std::string tag = TagOf(job.spec());
  if (tag.empty()) return;
  world_.Count("children");
  Require(tagged_.emplace(tag, job.id()).second, Rule::kOneOutcome, "the child {} is spawned twice",
          tag);
  Require(jobs_.at(job.spec().parent()).waited_in >= std::stoull(tag) &&
              grants_.at(std::stoull(tag)).wait,
          Rule::kOneOutcome, "the child {} is spawned, but its wait never began", tag);
}

void PipelineChecker::SeeTick(const v1::Job& job) {
  world_.Count("ticks");
  const std::string& name = job.spec().key();
  std::set<WallTime>& ticks = ticks_[name];
  const WallTime tick = FromProto(job.spec().at());
  Require(ticks.empty() || tick > *ticks.rbegin(), Rule::kOneOutcome, "a tick of {} is doubled",
          name);
  // With more than the most that are kept, this is the oldest of those.
  const bool too_many = round_.wall - tick > (kMaxMissedTicks - 2) * kTickEvery;
  Require(name != "all" || ticks.empty() || tick == *ticks.rbegin() + kTickEvery || too_many,
          Rule::kNothingLost, "a tick of {} is lost", name);
  ticks.insert(tick);
}

// A tick that is due waits only for the schedule's last job, or because it is refused.
void PipelineChecker::CheckSchedules(const v1::ListSchedulesResponse& list) const {
  if (round_.work_left || std::ranges::any_of(round_.commands, [](const core::Command& command) {
        return std::holds_alternative<core::PrepareStop>(command.request);
      })) {
    return;
  }
  for (const v1::Schedule& schedule : list.schedules()) {
    const std::string& name = schedule.name();
    Require(!schedule.has_last() ||
                (ticks_.contains(name) && ticks_.at(name).contains(FromProto(schedule.last_at()))),
            Rule::kNothingLost, "the last tick of {} has no job", name);
    if (schedule.paused() || !schedule.error().empty() || name == "all") continue;
    Require(FromProto(schedule.next(0)) > round_.wall - 2s, Rule::kNothingLost,
            "a tick of {} is overdue", name);
  }
}

void PipelineChecker::CheckGrant(core::CallId stream, const v1::Grant& granted) {
  const uint64_t token = granted.token();
  const v1::Hello& worker = streams_.at(stream);
  Require(!grants_.contains(token), Rule::kOneOutcome, "token {} is granted twice", token);
  Grant& grant = grants_[token];
  world_.Count("grants");
  if (worker.types().empty()) return;  // The other checker's runs hold holders to their limits.
  const std::vector<const v1::Grant*> each = JobsIn(granted);
  const v1::JobSpec& first = each[0]->job();
  grant.claims = each.size() > 1 ? CheckBatch(terms_, worker, granted) : terms_.ClaimsOf(first, {});
  grant.instance = worker.instance();
  grant.resources = terms_.ResourcesOf(first);
  CheckResourcesIn(granted, grant.resources);
  for (const v1::Grant* one : each) {
    CheckJob(worker, *one);
    if (deploys_) deploys_->CheckGrant(worker, *one, jobs_.at(one->job_id()).waited_in);
    if (signals_) signals_->CheckGrant(*one);
    if (sequences_) sequences_->CheckGrant(*one);
    jobs_.at(one->job_id()).token = token;
    grant.jobs.push_back(one->job_id());
    if (first.type() != "allow" && !IsKeyless(one->job())) grant.keys.push_back(KeyOf(one->job()));
    if (!one->job().sequence().empty()) grant.keys.push_back(SequenceOf(one->job()));
  }
  CheckRoom(worker, token, grant);
  if (each.size() > 1) world_.Count("batches");
}

void PipelineChecker::CheckJob(const v1::Hello& worker, const v1::Grant& granted) {
  const uint64_t id = granted.job_id();
  const Job& job = jobs_.at(id);
  for (const uint64_t earlier : granted.job().after()) {
    // What follows the first that finished came from retries by hand, which may be later.
    const Job* last = &jobs_.at(earlier);
    bool finished = last->has_finished;
    while (last->seen.superseded_by() != 0) {
      last = &jobs_.at(last->seen.superseded_by());
      finished |= last->has_finished;
    }
    // A retry by hand may have joined it to another job of the same key.
    const bool joined = job.has_finished && finished;
    Require(granted.job().even_if_failed()
                ? finished
                : joined || last->end_unseen || last->seen.state() == v1::Job::SUCCEEDED,
            Rule::kOneOutcome, "job {} starts before job {}, which it waits for", id, earlier);
  }
  if (const auto sender = follows_.find(id); sender != follows_.end()) {
    const Job& before = jobs_.at(sender->second);
    Require(before.has_finished || IsFinished(before.seen.state()), Rule::kOneJobPerKey,
            "job {} starts before job {}, whose follow-up it is", id, sender->second);
  }
  for (auto [next, end] = must_stop_.equal_range(KeyOf(granted.job())); next != end; ++next) {
    const auto [child, token] = next->second;
    Require(
        !running_.contains(token) || grants_.at(token).forced || jobs_.at(child).seen.retries() > 0,
        Rule::kOneJobPerKey, "job {} starts while job {}, of the pipeline that it replaced, runs",
        id, child);
  }
  Require(granted.has_checkpoint() == job.checkpoint.has_value() &&
              CheckpointIn(granted) == job.checkpoint.value_or(""),
          Rule::kNothingLost, R"(job {} has the checkpoint "{}", not "{}")", id,
          CheckpointIn(granted), job.checkpoint.value_or(""));
  Require((job.waited_in == 0 && !job.checkpoint) || !worker.waiting_types().empty(),
          Rule::kNothingLost, "job {} is resumed on a worker that can't tell", id);
  Require(granted.has_outcomes() == (job.waited_in != 0), Rule::kNothingLost,
          "job {} has the wrong wait", id);
  if (granted.has_outcomes()) CheckOutcomes(job, granted.outcomes());
}

void PipelineChecker::CheckOutcomes(const Job& parent, const v1::Outcomes& outcomes) const {
  const uint64_t id = parent.seen.id();
  const v1::Children& wait = grants_.at(parent.waited_in).wait.value();
  Require(!outcomes.timed_out() || wait.has_timeout(), Rule::kOneOutcome,
          "the wait of job {} had no timeout", id);
  Require(outcomes.signal() == wait.signal(), Rule::kSignalsArrive,
          "job {} resumes from another signal's wait", id);
  if (!wait.signal().empty()) return;
  Require(std::cmp_equal(outcomes.page_size(), wait.staged() + wait.jobs_size()),
          Rule::kNothingLost, "job {} lacks an outcome for each child", id);
  for (const v1::Outcome& outcome : outcomes.page()) {
    if (outcome.job_id() == 0) {
      Require(outcome.state() == v1::Job::FAILED || outcomes.timed_out(), Rule::kNothingLost,
              "a child of job {} was never spawned", id);
      Require(!IsForMemory(outcome.error()), Rule::kNothingLost,
              "a child of job {} is refused for memory", id);
      continue;
    }
    const Job& child = jobs_.at(outcome.job_id());
    const std::string tag = fmt::format("{}.{}", parent.waited_in, outcome.position());
    Require(child.seen.spec().type() != "allow" || TagOf(child.seen.spec()) == tag,
            Rule::kOneOutcome, "the outcomes of job {} are out of order", id);
    Require((child.has_finished && !child.awaited) || outcomes.timed_out(), Rule::kOneOutcome,
            "job {} starts before job {}, which it waits for", id, outcome.job_id());
    Require(outcome.state() != v1::Job::SUCCEEDED || outcome.result() == ResultOf(child.token),
            Rule::kOneOutcome, "job {} gets another result than that of job {}", id,
            outcome.job_id());
  }
}

std::string PipelineChecker::KeyOf(const v1::JobSpec& spec) const {
  if (IsKeyless(spec)) return "";
  return fmt::format("{}/{}/{}", spec.type(), terms_.ScopeOf(spec), spec.key());
}

// By the work that was running when the grant was made.
void PipelineChecker::CheckRoom(const v1::Hello& worker, uint64_t token, const Grant& grant) const {
  std::map<std::pair<std::string, std::string>, uint32_t> used;
  std::vector<Resources> beside;
  for (const auto& [other_token, other] : grants_) {
    if (other_token >= token || !running_.contains(other_token) || other.forced) continue;
    for (const Claim& claim : other.claims) used[{claim.pool, claim.key}] += claim.weight;
    if (other.instance == grant.instance) beside.push_back(other.resources);
    Require(std::ranges::find_first_of(grant.keys, other.keys) == grant.keys.end(),
            Rule::kOneJobPerKey, "token {} takes a key or a sequence whose work runs under {}",
            token, other_token);
  }
  // With no capacity, a job may have fitted only because of work that has since ended.
  if (worker.capacity() > 0) CheckCapacity(worker, token, grant.resources, beside);
  for (const Claim& claim : grant.claims) {
    if (claim.pool != "shared" && claim.pool != "own") continue;  // The others may have keys.
    Require(used[{claim.pool, claim.key}] + claim.weight <= terms_.LimitOf(claim),
            Rule::kLimitHolds, "token {} takes {} over its limit", token, claim.pool);
  }
}

void PipelineChecker::WorkStarted(uint64_t token) { running_.insert(token); }

void PipelineChecker::WorkEnded(uint64_t token, bool complete) {
  running_.erase(token);
  if (complete) complete_.insert(token);
}

bool PipelineChecker::IsDrained() const {
  const auto* stats = As<v1::StatsResponse>(stats_);
  const auto in_use = [](const v1::PoolStats& pool) { return pool.used() > 0; };
  const auto finished = [](const auto& entry) { return IsFinished(entry.second.seen.state()); };
  return stats != nullptr && stats->schedules().count() == 0 &&
         std::ranges::none_of(stats->pools(), in_use) && std::ranges::all_of(jobs_, finished);
}

void PipelineChecker::CheckNothingIsLeft() const {
  CheckStatsAtRest(*As<v1::StatsResponse>(stats_));
}

}  // namespace weir::sim

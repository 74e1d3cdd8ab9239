#include "tests/sim/team_checker.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "common/spec.h"
#include "tests/sim/menu.h"

namespace weir::sim {

core::Command TeamChecker::Watch() const {
  core::Watch watch{.first = true};
  watch.message.mutable_filter();
  watch.message.set_cursor(cursor_);
  return {0, watch, CallerFor(kTenants[0])};
}

void TeamChecker::See(const v1::Job& job) {
  const v1::JobSpec& spec = job.spec();
  const bool is_new = !jobs_.contains(job.id());
  const v1::Job old = std::exchange(jobs_[job.id()], job);
  seen_.insert(job.id());
  Require(is_new || old.spec().tenant() == spec.tenant(), Rule::kTenantsApart,
          "job {} has passed to another tenant", job.id());
  Require(job.cancelled_by().empty() || job.cancelled_by() == spec.tenant(), Rule::kTenantsApart,
          "job {} is cancelled by another tenant", job.id());
  if (job.state() == v1::Job::FAILED && old.state() != v1::Job::FAILED && spec.failure_of() == 0) {
    failed_.push_back(job.id());
  }
  if (!is_new) return;
  if (spec.parent() != 0) {
    const v1::JobSpec& parent = jobs_.at(spec.parent()).spec();
    Require(
        !parent.has_confinement() || (spec.has_confinement() && spec.tenant() == parent.tenant()),
        Rule::kTenantsApart, "job {} has left its parent's confinement", job.id());
  } else if (spec.type() == kReportType) {
    world_.Count("failures reported");
    reported_.insert(spec.failure_of());
    const v1::JobSpec& failed = jobs_.at(spec.failure_of()).spec();
    Require(failed.failure_of() == 0, Rule::kBounded, "job {} reports a report's failure",
            job.id());
    Require(failed.tenant() == spec.tenant(), Rule::kTenantsApart,
            "job {} reports another tenant's failure", job.id());
  }
}

void TeamChecker::SeeGone(uint64_t id) {
  seen_.erase(id);
  if (v1::Job& job = jobs_.at(id); !IsFinished(job.state())) job.set_state(v1::Job::CANCELLED);
}

void TeamChecker::Check(const Round& round, const ConfigPtr& config, bool has_restarted) {
  if (config) config_ = config;
  steps_.Add(round);
  for (const uint64_t id : failed_) {
    Require(reported_.contains(id), Rule::kNothingLost, "job {} has failed with no report", id);
  }
  failed_.clear();
  reported_.clear();
  if (!config_) return;
  for (const core::Command& command : round.commands) {
    if (command.caller.key) CheckCall(round, command);
    CheckRepeat(round, command);
  }
  CheckLimits();

  for (const auto& [stream, said] : round.said) {
    if (const auto* response = As<v1::WatchResponse>(said)) Hear(*response);
  }
  catching_up_ |= has_restarted;
  if (round.work_left) return;
  const std::set<uint64_t> seen = std::exchange(seen_, {});
  if (catching_up_) return;
  for (const uint64_t id : seen) {
    const v1::Job& job = jobs_.at(id);
    if (job.spec().tenant() != kTenants[0]) continue;
    Require(told_.contains(id) && told_.at(id) == job.state(), Rule::kNothingLost,
            "the watcher is not told that job {} is {}", id, v1::Job::State_Name(job.state()));
  }
}

void TeamChecker::CheckCall(const Round& round, const core::Command& command) const {
  const std::string& tenant = command.caller.key->name();
  const core::CallId call = command.from;
  if (const auto* response = round.ReplyTo<v1::CancelResponse>(call);
      response && response->has_job())
    CheckOwn(tenant, response->job().id(), "cancels");
  if (const auto* retry = RequestIn<v1::RetryRequest>(command.request);
      retry != nullptr && !retry->has_filter() &&
      round.ReplyTo<v1::RetryResponse>(call) != nullptr) {
    CheckOwn(tenant, retry->id(), "retries");
  }
  if (const auto* response = round.ReplyTo<v1::ListResponse>(call)) {
    for (const v1::Job& job : response->jobs()) CheckOwn(tenant, job.id(), "lists");
  }
  const bool shared = config_->types().at(kReportType).has_dedup_by_tenant();
  if (const auto* response = round.ReplyTo<v1::GetResponse>(call)) {
    if (!shared || response->job().spec().has_json())
      CheckOwn(tenant, response->job().id(), "gets");
  }
  if (const auto* response = round.ReplyTo<v1::SubmitResponse>(call); response && !shared) {
    for (const v1::Answer& answer : response->answers()) {
      if (answer.id() != 0) CheckOwn(tenant, answer.id(), "is answered with");
    }
  }
}

void TeamChecker::CheckRepeat(const Round& round, const core::Command& command) {
  const auto* submit = std::get_if<core::Submit>(&command.request);
  const auto* response = round.ReplyTo<v1::SubmitResponse>(command.from);
  if (response == nullptr || !submit->parts.at(0).id) return;
  std::vector<uint64_t> ids;
  bool created = false;
  for (const v1::Answer& answer : response->answers()) {
    ids.push_back(answer.id());
    created |= answer.outcome() == v1::Answer::CREATED;
  }
  const auto first = answered_.find(*submit->parts[0].id);
  if (first != answered_.end() && steps_.sum() < first->second.second + kKeepRequestIdsFor / 2) {
    world_.Count("requests sent again");
    Require(first->second.first == ids, Rule::kOneOutcome, "a request is taken twice");
  }
  if (created) answered_[*submit->parts[0].id] = {ids, steps_.sum()};
}

void TeamChecker::CheckOwn(const std::string& tenant, uint64_t id, const char* how) const {
  world_.Count("jobs shown to confined keys");
  Require(jobs_.at(id).spec().tenant() == tenant, Rule::kTenantsApart,
          "tenant {} {} job {}, which is another's", tenant, how, id);
}

// Children and reports have an allowance, and under `replace` a job may take the place of one of
// those. A job that has kept its place in a sequence can always be retried.
void TeamChecker::CheckLimits() const {
  std::map<std::string, uint64_t> unfinished;
  for (const auto& [id, job] : jobs_) {
    const v1::JobSpec& spec = job.spec();
    if (IsFinished(job.state()) || spec.tenant().empty() || spec.parent() != 0 ||
        spec.failure_of() != 0 || spec.type() == "replace" ||
        (!spec.sequence().empty() && job.retries() > 0)) {
      continue;
    }
    Require(++unfinished[spec.tenant()] <= config_->each_tenant().max_queued(), Rule::kBounded,
            "tenant {} is over its max_queued", spec.tenant());
  }
}

void TeamChecker::Hear(const v1::WatchResponse& response) {
  // It has caught up once its cursor moves on.
  catching_up_ = (catching_up_ || response.fell_behind()) && response.cursor() == cursor_;
  cursor_ = response.cursor();
  for (const v1::Event& event : response.events()) {
    world_.Count("events");
    CheckOwn(kTenants[0], event.id(), "is told of");
    told_[event.id()] = event.job().state();
  }
}

}  // namespace weir::sim

#include "tests/sim/deploy_checker.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "common/spec.h"
#include "weir/store/records.pb.h"

namespace weir::sim {
namespace {

// Of a Hello or a WorkerStats.
std::string RevisionIn(const auto& worker, const std::string& type) {
  return worker.revisions().contains(type) ? worker.revisions().at(type) : "";
}

const std::string& NewestIn(const v1::StatsResponse& stats, const std::string& type) {
  return std::ranges::find(stats.types(), type, &v1::TypeStats::name)->revision();
}

}  // namespace

void DeployChecker::Enter(const Round& round) {
  // A cluster's clock can fall a little behind at one takeover, and catch up at the next.
  now_ = round.clock.value_or(round.now);
  if (round.started_with) {
    deleting_.clear();
    stats_.reset();
  }
  if (round.started_with || wall_ahead_) {
    const Duration ahead = round.wall.time_since_epoch() - round.now.time_since_epoch();
    clock_stepped_ |= std::exchange(wall_ahead_, ahead).value_or(ahead) != ahead;
  }
  for (const core::Command& command : round.commands) {
    if (const auto* request = RequestIn<v1::DeleteRequest>(command.request))
      EnterDeletion(command, *request);
  }
}

// A page of a filter may stop short.
void DeployChecker::EnterDeletion(const core::Command& command, const v1::DeleteRequest& request) {
  const uint64_t first = request.has_filter() ? request.filter().min_id() : request.id();
  const uint64_t last = request.has_filter() ? request.filter().max_id() : request.id();
  for (auto next = jobs_.lower_bound(first); next != jobs_.end() && next->first <= last; ++next) {
    Job& job = next->second;
    if (command.caller.key && command.caller.key->name() != job.seen.spec().tenant()) continue;
    ++job.deletions;
    if (request.has_filter()) continue;
    job.doomed = true;
    deleting_[command.from] = next->first;
  }
}

void DeployChecker::See(const v1::Job& job) {
  Job& own = jobs_[job.id()];
  // It may have finished and been retried within the round.
  if (job.state() == v1::Job::SUCCEEDED || !IsFinished(own.seen.state()))
    own.finished_at = IsFinished(job.state()) ? now_ : kNever;
  own.seen = job;
  if (job.spec().fresh()) began_.try_emplace(job.spec().fresh_since(), now_);
  Require(!own.doomed || IsFinished(job.state()), Rule::kOneOutcome,
          "job {} is deleted, but goes on", job.id());
  Require(job.state() != v1::Job::SUCCEEDED || job.revision() == own.revision, Rule::kOneOutcome,
          "the result of job {} lacks its worker's revision", job.id());
  Require(!job.spec().has_blob() || job.spec().parent() != 0 || !job.spec().has_confinement(),
          Rule::kTenantsApart, "job {} has a blob that another key uploaded", job.id());
}

void DeployChecker::Check(const Round& round, const v1::StatsResponse* stats, Duration retention,
                          absl::FunctionRef<bool(uint64_t)> is_at_work) {
  CheckDeletions(round, retention, is_at_work);
  for (const core::Command& command : round.commands) CheckCache(round, command);
  stats_ = stats == nullptr ? std::nullopt : std::optional(*stats);

  for (const auto& [call, said] : round.said) {
    const auto* dead = As<store::BlobRecords>(said);
    for (int i = 0; dead != nullptr && i < dead->records_size(); ++i) {
      if (dead_.insert(dead->records(i).blob().id()).second) world_.Count("dead blobs");
    }
  }
  for (const auto& [id, job] : jobs_) {
    if (job.gone) continue;
    CheckLives(id, job.seen.spec().blob());
    CheckLives(id, job.seen.result_blob());
  }
}

// A child whose maker is gone goes with any job that has waited for it.
bool DeployChecker::MayGoWithParent(const Job& job) const {
  if (job.seen.spec().parent() == 0) return false;
  const Job& parent = jobs_.at(job.seen.spec().parent());
  return parent.deletions > 0 || parent.gone || MayGoWithParent(parent);
}

void DeployChecker::CheckDeletions(const Round& round, Duration retention,
                                   absl::FunctionRef<bool(uint64_t)> is_at_work) {
  for (const uint64_t id : gone_) jobs_.at(id).gone = true;
  for (const uint64_t id : std::exchange(gone_, {})) {
    const Job& job = jobs_.at(id);
    if (job.finished_at != kNever && (clock_stepped_ || job.finished_at + retention <= now_))
      continue;
    Require(job.deletions > 0 || MayGoWithParent(job), Rule::kNothingLost, "job {} is gone", id);
    Require(!is_at_work(id), Rule::kOneOutcome, "job {} is gone while its work runs", id);
    world_.Count(job.deletions > 0 ? "jobs deleted" : "jobs deleted with a parent");
  }
  std::erase_if(deleting_, [&](const auto& entry) {
    const auto* response = round.ReplyTo<v1::DeleteResponse>(entry.first);
    if (response == nullptr) return false;
    // A later deletion takes the job over.
    const Job& job = jobs_.at(entry.second);
    Require(job.gone || response->stopping() > 0 || job.deletions > 1 || MayGoWithParent(job),
            Rule::kOneOutcome, "job {} outlasts its deletion", entry.second);
    return true;
  });
}

void DeployChecker::CheckCache(const Round& round, const core::Command& command) const {
  const auto* submit = std::get_if<core::Submit>(&command.request);
  const auto* response = round.ReplyTo<v1::SubmitResponse>(command.from);
  // A request with an id may get its first answers again.
  if (response == nullptr || submit->parts.at(0).id) return;
  for (int i = 0; i < response->answers_size(); ++i) {
    const v1::Answer& answer = response->answers(i);
    const v1::JobSpec& spec = round.submitted.at(command.from).at(i);
    const bool cached = answer.outcome() == v1::Answer::CACHED;
    Require(!spec.fresh() || (!cached && answer.outcome() != v1::Answer::UNCHANGED),
            Rule::kNothingLost, "a fresh job is answered with job {}", answer.id());
    // The round's other commands may have changed which is the newest.
    if (!cached || (spec.revision().empty() && (!stats_ || round.commands.size() > 1))) continue;
    const std::string& wanted =
        spec.revision().empty() ? NewestIn(*stats_, spec.type()) : spec.revision();
    Require(jobs_.at(answer.id()).revision == wanted, Rule::kNothingLost,
            R"(the cache answers with job {}, which is not of revision "{}")", answer.id(), wanted);
    world_.Count("cache hits held to a revision");
  }
}

void DeployChecker::CheckGrant(const v1::Hello& worker, const v1::Grant& grant,
                               uint64_t waited_in) {
  const uint64_t id = grant.job_id();
  const v1::JobSpec& spec = grant.job();
  jobs_.at(id).revision = RevisionIn(worker, spec.type());
  if (stats_) CheckRevision(jobs_.at(id).revision, grant);
  if (spec.fresh()) fresh_since_[grant.token()] = began_.at(spec.fresh_since());

  std::vector<v1::Blob> blobs(grant.checkpoint_blobs().begin(), grant.checkpoint_blobs().end());
  if (spec.has_blob()) blobs.push_back(spec.blob());
  for (const v1::Outcome& outcome : grant.outcomes().page()) {
    if (outcome.has_result_blob()) blobs.push_back(outcome.result_blob());
    if (!grant.outcomes().signal().empty()) continue;
    if (outcome.state() != v1::Job::SUCCEEDED || !fresh_since_.contains(waited_in)) continue;
    Require(jobs_.at(outcome.job_id()).finished_at >= fresh_since_.at(waited_in),
            Rule::kNothingLost, "the fresh job {} gets the old result of job {}", id,
            outcome.job_id());
    world_.Count("outcomes of fresh jobs");
  }
  for (const v1::Blob& blob : blobs) {
    CheckLives(id, blob);
    Require(worker.reads_blobs(), Rule::kNothingLost, "job {} goes to a worker that can't read it",
            id);
    world_.Count("blobs in grants");
  }
}

void DeployChecker::CheckRevision(const std::string& revision, const v1::Grant& grant) const {
  const v1::JobSpec& spec = grant.job();
  const bool is_served = !spec.revision().empty() &&
                         std::ranges::any_of(stats_->workers(), [&](const v1::WorkerStats& worker) {
                           return worker.connected() && !worker.draining() &&
                                  RevisionIn(worker, spec.type()) == spec.revision();
                         });
  const std::string& wanted = is_served ? spec.revision() : NewestIn(*stats_, spec.type());
  Require(revision == wanted, Rule::kOneOutcome, R"(job {} goes to revision "{}", not "{}")",
          grant.job_id(), revision, wanted);
  if (wanted != NewestIn(*stats_, spec.type())) world_.Count("grants to an older revision");
}

void DeployChecker::CheckLives(uint64_t id, const v1::Blob& blob) const {
  Require(!dead_.contains(blob.id()), Rule::kNothingLost, "job {} refers to the dead blob {}", id,
          blob.id());
}

}  // namespace weir::sim

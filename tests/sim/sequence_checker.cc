#include "tests/sim/sequence_checker.h"

#include <algorithm>

#include "common/spec.h"

namespace weir::sim {
namespace {

bool IsOnlyRetryOf(uint64_t id, const Round& round) {
  if (round.commands.size() != 1) return false;
  const auto* retry = RequestIn<v1::RetryRequest>(round.commands[0].request);
  return retry != nullptr && retry->id() == id;
}

}  // namespace

std::string SequenceOf(const v1::JobSpec& spec) {
  return spec.sequence().empty() ? "" : spec.sequence() + " of " + spec.tenant();
}

bool IsKeyless(const v1::JobSpec& spec) {
  return !spec.sequence().empty() && (spec.key().empty() || spec.key().starts_with(spec.type()));
}

bool SequenceChecker::Job::IsUnfinished() const { return !IsFinished(seen.state()); }

// Its work or that of the jobs which it waited for. If that never ends, the run does not drain.
bool SequenceChecker::Job::MayBeStopping() const {
  return (granted && !HasEndedByItself(seen)) || seen.waits() > 0 || !seen.spec().after().empty();
}

// A job that is retried while its own work is stopping is behind no other.
bool SequenceChecker::Job::MayAwaitItself() const {
  return retried && seen.state() == v1::Job::WAITING && seen.behind() == 0 && MayBeStopping();
}

void SequenceChecker::See(const v1::Job& job, const Round& round) {
  if (job.spec().sequence().empty()) return;
  const auto [entry, is_new] = jobs_.try_emplace(job.id());
  Job& own = entry->second;
  const bool retried = job.retries() != own.seen.retries();
  if (is_new) {
    own.earliest = own.latest = {round_, job.id()};
    world_.Count("jobs in sequences");
  }
  // A new payload counts as a new submission.
  const bool replaced =
      !is_new && !IsFinished(job.state()) && job.spec().json() != own.seen.spec().json();
  if (replaced || (retried && !own.HasPlace())) {
    own.earliest = {round_, 0};
    own.latest = {round_, UINT64_MAX};
  } else if (retried && own.seen.blocks_sequence() && IsOnlyRetryOf(job.id(), round)) {
    world_.Count("jobs retried in their places");
  } else if (retried) {  // It may have been cancelled or skipped first.
    own.latest = {round_, UINT64_MAX};
  }
  own.retried |= retried;
  own.was_placed |= is_new || retried;
  own.seen = job;
  Require(!job.blocks_sequence() || (job.state() == v1::Job::FAILED && own.was_placed),
          Rule::kInOrder, "job {} holds up a sequence in which it has no place", job.id());
  Require(job.behind() == 0 || job.state() == v1::Job::WAITING, Rule::kInOrder,
          "job {} is behind another, but does not wait", job.id());
}

void SequenceChecker::SeeGone(uint64_t id) {
  if (!jobs_.contains(id)) return;
  Job& job = jobs_.at(id);
  Require(deletions_ || !job.IsUnfinished(), Rule::kInOrder, "job {} is swept from its place", id);
  // An old failure may be skipped and swept in one round. It stays FAILED, so that is checked.
  if (deletions_) job.seen.set_state(v1::Job::CANCELLED);
  job.seen.clear_blocks_sequence();
}

void SequenceChecker::Check(const Round& round, bool has_restarted) {
  settled_ = !round.work_left && !has_restarted;
  std::map<std::string, Line> lines;
  for (const auto& [id, job] : jobs_) {
    if (job.was_placed) lines[SequenceOf(job.seen.spec())].push_back(&job);
  }
  for (const auto& [name, line] : lines) {
    CheckOrder(line);
    for (const Job* job : line) {
      if (job->seen.state() == v1::Job::FAILED && !job->HasPlace()) CheckSkipped(*job, line);
    }
    if (settled_) CheckHeld(line);
  }
  for (auto& [id, job] : jobs_) job.was_placed = job.HasPlace();
  ++round_;
}

// While the turn is being passed on, jobs may wait behind nobody.
bool SequenceChecker::HasTurn(const Job& job) const {
  return job.IsUnfinished() && job.seen.behind() == 0 && !job.MayAwaitItself() &&
         (settled_ || job.seen.state() != v1::Job::WAITING);
}

void SequenceChecker::CheckOrder(const Line& line) const {
  const auto turn = std::ranges::find_if(line, [this](const Job* job) { return HasTurn(*job); });
  if (turn == line.end()) return;
  for (const Job* other : line) {
    Require(other == *turn || !other->HasPlace() || !(HasTurn(*other) || other->IsAheadOf(**turn)),
            Rule::kInOrder, "job {} has its turn before job {} has had its own", (*turn)->seen.id(),
            other->seen.id());
  }
}

void SequenceChecker::CheckSkipped(const Job& failed, const Line& line) const {
  world_.Count("failures skipped");
  const auto skips = [&](const Job* job) {
    return job != &failed && job->seen.spec().skip_failed() && !job->IsAheadOf(failed) &&
           MayBeNext(*job, line);
  };
  Require(std::ranges::any_of(line, skips), Rule::kInOrder,
          "job {} has failed, but does not hold up its sequence", failed.seen.id());
}

void SequenceChecker::CheckHeld(const Line& line) const {
  const auto waiting = std::ranges::find_if(line, &Job::IsUnfinished);
  const auto has_turn = [this](const Job* job) { return HasTurn(*job) || job->MayAwaitItself(); };
  if (waiting == line.end() || std::ranges::any_of(line, has_turn)) return;
  const v1::Job& held = (*waiting)->seen;
  const auto found = jobs_.find(held.behind());
  Require(found != jobs_.end() && SequenceOf(found->second.seen.spec()) == SequenceOf(held.spec()),
          Rule::kInOrder, "job {} is behind job {}, which is not of its sequence", held.id(),
          held.behind());
  const Job& holder = found->second;
  const auto is_blocked = [&](const Job* job) {
    return job->IsUnfinished() && !job->seen.spec().skip_failed() && MayBeNext(*job, line) &&
           !job->IsAheadOf(holder);
  };
  const bool blocks = holder.seen.blocks_sequence() && std::ranges::any_of(line, is_blocked);
  if (blocks) world_.Count("rounds with a sequence blocked");
  // A failure is skipped only once all that was ahead has stopped.
  const auto is_stopping = [&](const auto& entry) {
    return entry.second.MayBeStopping() &&
           SequenceOf(entry.second.seen.spec()) == SequenceOf(held.spec());
  };
  Require(blocks || holder.MayBeStopping() ||
              (holder.seen.blocks_sequence() && std::ranges::any_of(jobs_, is_stopping)),
          Rule::kInOrder, "job {} is left waiting behind job {}", held.id(), held.behind());
}

bool SequenceChecker::MayBeNext(const Job& job, const Line& line) {
  return std::ranges::none_of(
      line, [&](const Job* other) { return other->IsUnfinished() && other->IsAheadOf(job); });
}

void SequenceChecker::CheckGrant(const v1::Grant& grant) {
  if (grant.job().sequence().empty()) return;
  Job& job = jobs_.at(grant.job_id());
  job.granted = true;
  job.retried = false;
  Require(job.seen.behind() == 0, Rule::kInOrder, "job {} starts out of turn", grant.job_id());
}

}  // namespace weir::sim

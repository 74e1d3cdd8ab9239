#include "coordinator/core/tables/cycles.h"

#include <algorithm>

#include "coordinator/core/tables/waits.h"

namespace weir::core {

void Cycles::OnLink(Wait& wait, const Job& child) {
  if (!wait.IsOpen()) return;
  if (child.progress().in_sequence) waits_.jobs_.sequences.NoteAwaited(child.id());
  if (!MayLeadToWait(child)) return;
  const Job* own = waits_.jobs_.Find(wait.job_id());
  if (own != nullptr && IsWaitedFor(*own)) Suspect(wait);
}

bool Cycles::MayLeadToWait(const Job& job) const {
  if (waits_.OpenOf(job.id()) != nullptr || JobFollowedUnder(job.key()) != 0) return true;
  if (!job.progress().in_sequence) return false;
  const Sequence& sequence = waits_.jobs_.sequences.Of(job.id());
  return sequence.HasAfter() || waits_.OpenOf(sequence.First()) != nullptr;
}

bool Cycles::IsWaitedFor(const Job& job) const {
  return waits_.IsAwaited(job.id()) || job.progress().has_follow_up ||
         (job.progress().in_sequence && waits_.jobs_.sequences.NextAwaited(job.id()).job_id != 0);
}

// Its `child` is 0 if no job is left.
Cycles::Level Cycles::NextBehind(const Level& level,
                                 absl::FunctionRef<uint64_t(uint64_t)> follow_up_of) const {
  const Job& own = *waits_.jobs_.Find(level.wait->job_id());
  if (!own.progress().in_sequence) return {level.wait, follow_up_of(level.child)};
  const auto [place, next] = waits_.jobs_.sequences.NextAwaited(own.id(), level.place);
  // The search has then been through all the rest of the sequence.
  if (const Wait* wait = waits_.OpenOf(next); wait != nullptr && wait->marks.cleared_in == pass_)
    return {};
  return {.wait = level.wait, .child = next, .place = place};
}

void Cycles::Suspect(Wait& wait) {
  wait.marks.suspected = ++suspicions_;
  if (std::exchange(wait.marks.listed_for, pass_ + 1) <= pass_) suspects_.push_back(wait.job_id());
}

void Cycles::OnEnd(const Wait& wait) {
  if (IsOnPath(wait)) path_.resize(wait.marks.depth);
}

bool Cycles::IsOnPath(const Wait& wait) const {
  return wait.marks.depth < path_.size() && path_[wait.marks.depth].wait == &wait;
}

void Cycles::Enter(Wait* wait) {
  if (wait == nullptr || !wait->IsOpen() || wait->marks.cleared_in == pass_) return;
  wait->marks.depth = path_.size();
  path_.push_back({wait, wait->job_id()});
}

std::vector<uint64_t> Cycles::Search(Budget& budget,
                                     absl::FunctionRef<uint64_t(uint64_t)> follow_up_of) {
  while (HasWork() && budget.Step()) {
    if (path_.empty()) {
      if (left_in_pass_ == 0) {
        ++pass_;
        left_in_pass_ = suspects_.size();
      }
      Enter(waits_.OpenOf(suspects_.front()));
      suspects_.pop_front();
      --left_in_pass_;
      continue;
    }
    Level& level = path_.back();
    const std::optional<Waits::Edge> edge = waits_.FirstEdgeTo(level.child, level.next_link);
    if (!edge) {
      if (const Level next = NextBehind(level, follow_up_of); next.child != 0) {
        level = next;
        continue;
      }
      level.wait->marks.cleared_in = pass_;
      path_.pop_back();
      continue;
    }
    level.next_link = edge->link() + 1;
    if (IsOnPath(*edge->wait)) {
      budget.Visit(path_.size() - edge->wait->marks.depth);
      return CycleFrom(edge->wait->marks.depth);
    }
    Enter(edge->wait);
  }
  return {};
}

std::vector<uint64_t> Cycles::CycleFrom(size_t depth) const {
  std::vector<uint64_t> jobs;
  size_t newest = 0;
  uint64_t latest = 0;
  for (size_t i = path_.size(); i-- > depth; jobs.push_back(path_[i].wait->job_id())) {
    if (path_[i].child != path_[i].wait->job_id()) jobs.push_back(path_[i].child);
    if (path_[i].wait->marks.suspected <= latest) continue;
    latest = path_[i].wait->marks.suspected;
    newest = jobs.size();
  }
  std::ranges::rotate(jobs, jobs.begin() + static_cast<ptrdiff_t>(newest));
  return jobs;
}

}  // namespace weir::core

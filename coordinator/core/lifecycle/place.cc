#include "coordinator/core/lifecycle/place.h"

#include <algorithm>

namespace weir::core {

void SetStage(Context& c, Job& job, Stage stage) {
  if (stage == Stage::kUnplaced || stage == Stage::kRunning) c.jobs.timers.Clear(job);
  const Stage old = job.stage();
  if (old == stage) return;
  Lane& lane = LaneOf(job);
  if (old == Stage::kBehindKey) Scheduler::CountQueued(lane, -1);
  if (old == Stage::kReady) c.scheduler.Remove(lane, TicketOf(job));
  c.jobs.RecordStage(job, stage);
  if (stage == Stage::kBehindKey) Scheduler::CountQueued(lane, +1);
  if (stage == Stage::kReady) c.scheduler.Add(lane, TicketOf(job));
}

void Place(Context& c, Job& job) {
  const Keys::Use key = c.keys.SetWaiting(job.key(), job);
  WEIR_CHECK(key.waiting == nullptr || key.waiting == &job);
  const Time start_at = job.progress().StartAt();
  const bool early = start_at > c.now();
  const Stage queued = key.grant == nullptr ? Stage::kReady : Stage::kBehindKey;
  SetStage(c, job, early ? Stage::kScheduled : queued);
  c.jobs.timers.Set(job, std::min(early ? start_at : kNever, job.progress().ExpiresAt()));
}

absl::StatusOr<Handle<Needs>> NeedsOfStored(Context& c, uint64_t id, const std::string& bytes,
                                            size_t& read, Chance chance) {
  absl::StatusOr<Handle<Needs>> needs = c.lanes.Use(bytes, chance);
  if (!absl::IsAborted(needs.status())) return needs;
  const v1::JobSpec spec = c.jobs.Spec(id).value();
  read = spec.ByteSizeLong();
  return c.lanes.Use(NeedsUnder(*c.config, spec), chance);
}

uint32_t MaxAttemptsOf(const Context& c, const Job& job) {
  const uint32_t own = c.jobs.Spec(job.id()).value().max_attempts();
  return own > 0 ? own : job.type().settings().max_attempts;
}

size_t UpdateLane(Context& c, Job& job) {
  Chance chance = Chance::kFirst;
  if (c.slots.IsRetry(job.id())) {
    chance = job.progress().failures + 1 < MaxAttemptsOf(c, job) ? Chance::kLater : Chance::kLast;
  }
  if (!c.lanes.IsOutdated(job.needs()) && LaneOf(job).chance() == chance) return 0;
  size_t read = 0;
  // It can't fail, because a pool that a job names can't be removed.
  Handle<Needs> needs = NeedsOfStored(c, job.id(), job.needs().bytes(), read, chance).value();
  const bool waiting = !job.IsRunning();
  if (waiting) SetStage(c, job, Stage::kUnplaced);
  c.jobs.SetNeeds(job, std::move(needs));
  if (waiting) Place(c, job);
  return read;
}

}  // namespace weir::core

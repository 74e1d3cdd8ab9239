#include "coordinator/core/lifecycle/place.h"

#include <algorithm>

namespace weir::core {
namespace {

std::string CurrentNeeds(const Context& c, uint64_t id, size_t& read) {
  const v1::JobSpec spec = c.jobs.Spec(id).value();
  read = spec.ByteSizeLong();
  return NeedsUnder(*c.config, spec, c.jobs.DetourOf(id).value_or(Detour()).redirect.host());
}

}  // namespace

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
  return absl::IsAborted(needs.status()) ? c.lanes.Use(CurrentNeeds(c, id, read), chance) : needs;
}

uint32_t MaxAttemptsOf(const Context& c, const Job& job) {
  const uint32_t own = c.jobs.Spec(job.id()).value().max_attempts();
  return own > 0 ? own : job.type().settings().max_attempts;
}

size_t UpdateLane(Context& c, Job& job, bool detour_changed) {
  Chance chance = Chance::kFirst;
  if (c.slots.IsRetry(job.id())) {
    chance = job.progress().failures + 1 < MaxAttemptsOf(c, job) ? Chance::kLater : Chance::kLast;
  }
  if (!detour_changed && !c.lanes.IsOutdated(job.needs()) && LaneOf(job).chance() == chance) {
    return 0;
  }
  size_t read = 0;
  const std::string bytes = detour_changed ? CurrentNeeds(c, job.id(), read) : job.needs().bytes();
  // It can't fail, because a pool that a job names can't be removed.
  Handle<Needs> needs = NeedsOfStored(c, job.id(), bytes, read, chance).value();
  const bool waiting = !job.IsRunning();
  if (waiting) SetStage(c, job, Stage::kUnplaced);
  c.jobs.SetNeeds(job, std::move(needs));
  if (waiting) Place(c, job);
  return read;
}

}  // namespace weir::core

#include "coordinator/core/jobs/place.h"

#include <algorithm>

namespace weir::core {
namespace {

std::string CurrentNeeds(const Context& c, uint64_t id, bool waits, bool alone) {
  v1::JobSpec spec = c.jobs.specs.Fields(id).value();
  if (!ConfigOfType(*c.config, spec.type()).pool_keys().empty()) spec = c.jobs.specs.Whole(id);
  const std::string host = c.jobs.RedirectOf(id).value_or(Redirect()).to.host();
  return NeedsUnder(*c.config, spec, host, waits, alone);
}

bool IsQueuedWithoutTicket(Stage stage) {
  return stage == Stage::kBehindKey || stage == Stage::kGathering;
}

// For a job that could have a ticket. Those that gather get theirs together, when they are enough
// for a batch or when the first has waited for long enough.
void Gather(Context& c, Job& job, const BatchGroup& group) {
  const TypeSettings& settings = job.type().settings();
  const Time until = job.progress().ReadyAt() + settings.batch_wait;
  SetStage(c, job, Stage::kGathering);
  if (c.now() < until && !group.HasTickets() && job.progress().batch_cap == 0 &&
      group.Gathered(settings.batch) < 1) {
    return c.jobs.timers.Set(job, std::min(until, job.progress().ExpiresAt()));
  }
  while (!group.gathering().empty()) {
    Job& each = *c.jobs.Find(*group.gathering().begin());
    SetStage(c, each, Stage::kReady);
    c.jobs.timers.Set(each, each.progress().ExpiresAt());
  }
}

void MoveInGroup(BatchGroup& group, const Job& job, Stage old, Stage stage) {
  Lane& lane = LaneOf(job);
  if (old == Stage::kGathering) group.StopGathering(lane, job.id());
  if (old == Stage::kReady) group.Remove(lane, TicketOf(job));
  if (stage == Stage::kGathering) group.StartGathering(lane, job.id());
  if (stage == Stage::kReady) group.Add(lane, TicketOf(job));
}

}  // namespace

void SetStage(Context& c, Job& job, Stage stage) {
  if (stage == Stage::kUnplaced) c.jobs.timers.Clear(job);
  if (stage == Stage::kRunning) c.jobs.timers.Set(job, job.progress().deadline_at);
  const Stage old = job.stage();
  if (old == stage) return;
  c.budget.Visit();
  Lane& lane = LaneOf(job);
  if (IsQueuedWithoutTicket(old)) Scheduler::CountQueued(lane, -1);
  if (BatchGroup* group = Lanes::BatchGroupOf(job.needs())) MoveInGroup(*group, job, old, stage);
  if (old == Stage::kReady) {
    c.scheduler.Remove(lane, TicketOf(job));
    c.candidates.Void(job.id());
  }
  c.jobs.RecordStage(job, stage);
  if (IsQueuedWithoutTicket(stage)) Scheduler::CountQueued(lane, +1);
  if (stage == Stage::kReady) c.scheduler.Add(lane, TicketOf(job));
  if (stage != Stage::kUnplaced && job.NoteState()) NoteChange(c, job, job.progress(), job.State());
}

uint64_t JobAheadOf(const Context& c, const Job& job) {
  const uint64_t sender = JobFollowedUnder(job.key());
  return sender != 0 && c.jobs.Find(sender) != nullptr ? sender : c.waits.HolderOfKey(job);
}

void ChangeKey(Context& c, Job& job, const Digest& key, bool by_tenant) {
  const Digest old = job.key();
  const bool running = job.IsRunning();
  if (!running) c.keys.ClearWaiting(old);
  SetStage(c, job, Stage::kUnplaced);
  c.jobs.SetKey(job, key, by_tenant);
  if (Grant* grant = c.keys.Of(old).grant; grant && grant->Covering(old).job_id == job.id()) {
    c.grants.SetKey(*grant, old, key);
    if (Job* waiting = c.keys.SetGrant(key, *grant).waiting) Place(c, *waiting);
    if (Job* waiting = c.keys.ClearGrant(old).waiting) Place(c, *waiting);
  }
  running ? SetStage(c, job, Stage::kRunning) : Place(c, job);
}

void Place(Context& c, Job& job) {
  const Keys::Use key = c.keys.SetWaiting(job.key(), job);
  WEIR_CHECK(key.waiting == nullptr || key.waiting == &job);
  const Time start_at = job.progress().StartAt();
  Stage stage = key.grant == nullptr && JobAheadOf(c, job) == 0 ? Stage::kReady : Stage::kBehindKey;
  if (start_at > c.now()) stage = Stage::kScheduled;
  if (job.progress().InPipeline() && c.waits.OpenOf(job.id()) != nullptr) stage = Stage::kWaiting;
  if (job.progress().in_sequence && !c.jobs.sequences.HasTurn(job.id())) stage = Stage::kInLine;
  const bool gathers = job.type().settings().batch_wait > Duration::zero();
  if (gathers && stage == Stage::kReady && job.stage() != stage) {
    if (const BatchGroup* group = Lanes::BatchGroupOf(job.needs())) return Gather(c, job, *group);
  }
  SetStage(c, job, stage);
  const Time wake_at = stage == Stage::kScheduled ? start_at : kNever;
  c.jobs.timers.Set(job, std::min(wake_at, job.progress().ExpiresAt()));
}

absl::StatusOr<Handle<Needs>> NeedsOfStored(Context& c, uint64_t id, const std::string& bytes,
                                            AttemptKind attempt_kind) {
  absl::StatusOr<Handle<Needs>> needs = c.lanes.Use(bytes, attempt_kind);
  if (!absl::IsAborted(needs.status())) return needs;
  const auto old = Parse<store::Needs>(bytes);
  return c.lanes.Use(CurrentNeeds(c, id, old.waits(), old.alone()), attempt_kind);
}

uint32_t MaxAttemptsOf(const Context& c, const Job& job) {
  const uint32_t own =
      job.may_have_own_attempts() ? c.jobs.specs.Fields(job.id()).value().max_attempts() : 0;
  return own > 0 ? own : job.type().settings().max_attempts;
}

void UpdateLane(Context& c, Job& job, bool needs_changed) {
  AttemptKind attempt_kind = AttemptKind::kFirst;
  if (c.slots.IsRetry(job.id())) {
    attempt_kind = job.progress().failures + 1 < MaxAttemptsOf(c, job) ? AttemptKind::kLater
                                                                       : AttemptKind::kLast;
  }
  const bool resumed = job.progress().resumed;
  const bool alone = job.progress().alone;
  const bool new_needs =
      needs_changed || (resumed && !LaneOf(job).waits()) || alone != LaneOf(job).alone();
  if (!new_needs && !c.lanes.IsOutdated(job.needs()) && LaneOf(job).attempt_kind() == attempt_kind)
    return;
  const std::string bytes =
      new_needs ? CurrentNeeds(c, job.id(), resumed, alone) : job.needs().bytes();
  // It can't fail, because a pool that a job names can't be removed.
  Handle<Needs> needs = NeedsOfStored(c, job.id(), bytes, attempt_kind).value();
  const bool waiting = !job.IsRunning();
  if (waiting) SetStage(c, job, Stage::kUnplaced);
  c.jobs.SetNeeds(job, std::move(needs));
  if (waiting) Place(c, job);
}

void MoveToNewLanes(Context& c) {
  std::optional<uint64_t>& done = c.lanes.moved_up_to;
  while (c.budget.Step()) {
    const auto next = c.jobs.all().upper_bound(done.value());
    if (next == c.jobs.all().end()) return done.reset();
    done = next->first;
    UpdateLane(c, *next->second);
  }
}

}  // namespace weir::core

#include "coordinator/core/jobs/finish.h"

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/jobs/answer.h"
#include "coordinator/core/jobs/demand.h"
#include "coordinator/core/jobs/failure.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/jobs/turns.h"

namespace weir::core {
namespace {

// The job whose follow-up it is has finished. Only where the type has since come to replace its
// jobs can there be a newer one.
void TakeOverKey(Context& c, Job& follow_up, const Digest& key, bool by_tenant, uint64_t newer) {
  if (const Job* waiting = c.keys.Of(key).waiting) newer = waiting->id();
  if (newer == 0) return ChangeKey(c, follow_up, key, by_tenant);
  Finish(c, follow_up, follow_up.progress(),
         {.state = v1::Job::SUPERSEDED, .superseded_by = newer});
}

}  // namespace

void Finish(Context& c, Job& job, const Progress& progress, Verdict verdict) {
  const uint64_t id = job.id();
  const uint64_t superseded_by = verdict.superseded_by;
  const bool failed = verdict.state == v1::Job::FAILED;
  Type& type = job.type();
  c.budget.Visit(failed ? kVisitsForLogLine : 1);
  if (progress.in_sequence) KeepTurnWhileStopping(c, job, verdict.state);
  if (!job.IsRunning()) c.keys.ClearWaiting(job.key());
  SetStage(c, job, Stage::kUnplaced);
  if (progress.remembered) {
    const bool expired = failed && progress.attempts == 0;
    c.key_records.Close(type, KeyNameOf(c, job), id, verdict.state, expired);
  }

  ++type.tally.finished[verdict.state];
  if (Account* account = job.needs().account()) ++account->finished[verdict.state];
  if (failed || c.debug) {
    c.out.Log(failed ? Level::kWarn : Level::kDebug, "job finished",
              {{"job", id}, {"type", type.name()}, {"state", v1::Job::State_Name(verdict.state)}});
  }
  c.slots.Forget(id);
  c.schedules.OnFinish(id);
  if (superseded_by != 0 && !progress.on_demand) Pin(c, superseded_by);
  NoteChange(c, job, progress, verdict.state, superseded_by);
  const bool reported = failed && type.settings().reports_failures;
  Job* follow_up = progress.has_follow_up ? c.keys.Of(FollowUpKey(id)).waiting : nullptr;
  const Digest key = job.key();
  const bool by_tenant = progress.by_tenant;
  c.waits.BeforeFinish(job);
  c.waits.OnFinish(id, key, c.jobs.Finish(job, progress, std::move(verdict)));
  if (follow_up != nullptr) TakeOverKey(c, *follow_up, key, by_tenant, superseded_by);
  if (reported) NoteFailure(c, id);
  AnswerWaitingCalls(c, id, superseded_by);
}

void FailUnrun(Context& c, Job& job, Ending ending, std::string_view error) {
  ++job.type().tally.activity.attempts[ending];
  AddError(c, job, 0, ending, error, "");
  Finish(c, job, job.progress(), {.state = v1::Job::FAILED});
}

void AddError(Context& c, const Job& job, uint32_t attempt, Ending ending, std::string_view error,
              std::string_view worker) {
  v1::Attempt ended;
  ended.set_number(attempt);
  ended.set_ending(ending);
  ended.set_error(Shorten(error, kMaxErrorBytes));
  ended.set_worker(std::string(worker));
  *ended.mutable_ended_at() = ToProto(c.meta.ToWall(c.now()));
  c.jobs.AddError(job, std::move(ended));
}

std::string KeyNameOf(const Context& c, const Job& job) {
  const v1::JobSpec spec = c.jobs.specs.Fields(job.id()).value();
  return KeyName(spec.type(), job.progress().by_tenant ? spec.tenant() : "", spec.key());
}

}  // namespace weir::core

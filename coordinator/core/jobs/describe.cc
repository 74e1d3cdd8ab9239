#include "coordinator/core/jobs/describe.h"

#include <utility>

#include "common/secrets.h"
#include "common/text.h"
#include "coordinator/core/state/prepare.h"

namespace weir::core {
namespace {

constexpr size_t kVisitsForDescription = 8;

void DescribeProgress(const Context& c, const Progress& progress, v1::Job& out) {
  out.mutable_spec()->set_priority(progress.priority);
  out.set_attempts(progress.attempts);
  out.set_waits(progress.waits);
  *out.mutable_submitted_at() = ToProto(c.meta.ToWall(progress.submitted_at));
}

void DescribeUnfinished(const Context& c, const Job& job, v1::Job& out) {
  DescribeProgress(c, job.progress(), out);
  out.set_state(job.State());
  out.set_run_alone(job.progress().alone);
  if (const Wait* wait = c.waits.OpenOf(job.id()); wait != nullptr && wait->IsForSignal())
    out.set_awaited_signal(wait->record().signal());
  if (job.stage() == Stage::kScheduled) {
    *out.mutable_start_at() = ToProto(c.meta.ToWall(job.progress().StartAt()));
  }
  if (job.stage() == Stage::kInLine) {
    const uint64_t ahead = c.jobs.sequences.Of(job.id()).HeldBy();
    out.set_behind(ahead == job.id() ? 0 : ahead);
  }
  if (!job.IsRunning()) return;
  out.set_attempts(job.progress().attempts + 1);
  out.set_worker(c.keys.Of(job.key()).grant->worker()->name());
}

void DescribeFinished(const Context& c, const FinishedJob& job, const store::History& history,
                      v1::Job& out) {
  DescribeProgress(c, job.progress, out);
  out.set_state(job.state());
  *out.mutable_finished_at() = ToProto(c.meta.ToWall(job.finished_at));
  if (!job.record.cancelled_by().empty()) out.set_cancelled_by(job.record.cancelled_by());
  out.set_superseded_by(job.record.superseded_by());
  if (!job.record.revision().empty()) out.set_revision(job.record.revision());
  if (job.record.has_result_blob()) *out.mutable_result_blob() = job.record.result_blob();
  if (out.state() != v1::Job::FAILED && out.state() != v1::Job::CANCELLED) return;
  out.set_blocks_sequence(job.progress.in_sequence);
  const TypeSettings settings = SettingsOfType(*c.config, out.spec().type());
  if (settings.on_duplicate != v1::TypeConfig::REPLACE || job.progress.keyless) return;
  const std::string name = KeyNameUnder(*c.config, out.spec());
  uint64_t newer = c.key_records.NewestJobOf(settings, name);
  if (newer == out.id()) return;
  if (newer == 0 && c.key_records.NewestJobOf(settings, SharedKeyName(name)) == out.id()) return;
  if (newer == 0) newer = history.replaced_by();
  if (newer == 0 && out.blocks_sequence()) return;  // It has outlasted its key's record.
  out.set_replaced_by(c.jobs.Exists(newer) ? newer : 0);
}

void DescribeErrors(const Context& c, store::History history, v1::Job& out) {
  *out.mutable_errors() = std::move(*history.mutable_attempts());
  for (v1::Attempt& attempt : *out.mutable_errors()) {
    attempt.set_cause(Shorten(CauseIn(attempt.error()), kMaxSubjectBytes));
  }
  if (history.retries() == 0) return;
  out.set_retries(history.retries());
  *out.mutable_retried_at() = out.submitted_at();
  *out.mutable_submitted_at() =
      ToProto(c.meta.ToWall(TimeFromMicros(history.first_submitted_at())));
}

v1::JobLog WithLiveLog(const Context& c, uint64_t id, v1::JobLog log) {
  const Job* job = c.jobs.Find(id);
  if (job == nullptr || !job->IsRunning()) return log;
  if (const v1::JobLog* live = c.logs.Find(c.keys.Of(job->key()).grant->token()))
    Append(log, *live);
  return log;
}

void Summarize(v1::Job& job) {
  job.mutable_spec()->set_key(MaskUrlPasswords(job.spec().key()));
  if (job.errors_size() > 1) job.mutable_errors()->DeleteSubrange(0, job.errors_size() - 1);
}

}  // namespace

v1::JobLog LogOf(const Context& c, uint64_t id) {
  return WithLiveLog(c, id, c.jobs.HistoryOf(id).log());
}

v1::Job::State StateOf(const Context& c, uint64_t id) {
  if (const Job* job = c.jobs.Find(id)) return job->State();
  const std::optional<FinishedJob> finished = c.jobs.Finished(id);
  return finished ? finished->state() : v1::Job::STATE_UNSPECIFIED;
}

absl::StatusOr<v1::Job> Describe(const Context& c, uint64_t id, Detail detail) {
  if (!c.jobs.Exists(id)) {
    const bool swept = id > 0 && id <= c.meta.last_job_id();
    return Error(Code::kNotFound, "there is no job {}{}", id,
                 swept ? "; it may have been deleted, or passed its retention" : "");
  }
  c.budget.Visit(kVisitsForDescription);
  const Specs& specs = c.jobs.specs;
  v1::Job job;
  job.set_id(id);
  *job.mutable_spec() = detail == Detail::kWhole ? specs.Whole(id) : specs.Fields(id).value();
  if (detail != Detail::kWhole) job.mutable_spec()->clear_payload();
  if (detail == Detail::kWhole || detail == Detail::kSummary) job.set_subject(specs.SubjectOf(id));
  store::History history = c.jobs.HistoryOf(id);
  if (const Job* unfinished = c.jobs.Find(id)) {
    DescribeUnfinished(c, *unfinished, job);
  } else {
    const FinishedJob finished = c.jobs.Finished(id).value();
    DescribeFinished(c, finished, history, job);
    if (detail >= Detail::kResult) job.set_result(c.jobs.results.Of(id, finished.record));
  }
  if (const v1::JobLog log = WithLiveLog(c, id, history.log()); log.has_progress())
    *job.mutable_progress() = log.progress();
  DescribeErrors(c, std::move(history), job);
  if (detail == Detail::kSummary) Summarize(job);
  return job;
}

}  // namespace weir::core

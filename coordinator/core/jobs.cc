#include "coordinator/core/jobs.h"

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/btrees.h"
#include "coordinator/core/callers.h"
#include "coordinator/core/keys.h"

namespace weir::core {
namespace {

using Kind = Retention::Kind;

store::JobRecord& Progress(State& s, const Job& job) {
  store::JobRecord& record = s.job_record;
  record.Clear();
  record.set_priority(job.priority);
  record.set_submitted_at(ToMicros(job.submitted_at));
  record.set_attempts(job.attempts);
  record.set_failures(job.failures);
  record.set_overloads(job.overloads);
  return record;
}

Kind KindOf(v1::Job::State state) {
  if (state == v1::Job::FAILED) return Kind::kFailed;
  return state == v1::Job::CANCELLED ? Kind::kCancelled : Kind::kSucceeded;
}

Table TableOf(Kind kind) { return kind == Kind::kFailed ? Table::kFailed : Table::kFinished; }

}  // namespace

Job* FindJob(const State& s, uint64_t id) {
  const auto found = s.jobs.find(id);
  return found == s.jobs.end() ? nullptr : found->second.get();
}

v1::Job::State StateOf(const Job& job) {
  if (job.stage == Stage::kScheduled) return v1::Job::SCHEDULED;
  return job.stage == Stage::kRunning ? v1::Job::RUNNING : v1::Job::QUEUED;
}

v1::JobSpec ReadSpec(State& s, uint64_t id) {
  std::optional<v1::JobSpec> spec = s.records.Read<v1::JobSpec>(Table::kSpecs, NumberRow(id));
  WEIR_CHECK(spec.has_value());
  return *std::move(spec);
}

std::optional<store::JobRecord> ReadFinished(State& s, uint64_t id) {
  auto record = s.records.Read<store::JobRecord>(Table::kFinished, NumberRow(id));
  if (!record) record = s.records.Read<store::JobRecord>(Table::kFailed, NumberRow(id));
  return record;
}

Job& AddJob(State& s, uint64_t id, Lane& lane) {
  auto job = std::make_unique<Job>(Job{.id = id, .lane = &lane});
  return *s.jobs.emplace_hint(s.jobs.end(), id, std::move(job))->second;
}

void SaveJob(State& s, const Job& job) {
  store::JobRecord& record = Progress(s, job);
  record.set_needs(job.lane->needs);
  StoreDigest(job.key, *record.mutable_key_digest());
  record.set_remembered(job.remembered);
  record.set_own_timeout(job.own_timeout);
  record.set_not_before(ToMicros(job.not_before));
  record.set_quiet_at(ToMicros(job.quiet_at));
  record.set_cool_at(ToMicros(job.cool_at));
  record.set_expires_at(StoreDeadline(job.expires_at));
  s.records.Write(Table::kUnfinished, NumberRow(job.id), record);
}

void LoadJob(const store::JobRecord& record, Job& job) {
  job.priority = record.priority();
  job.submitted_at = TimeFromMicros(record.submitted_at());
  job.attempts = record.attempts();
  job.failures = record.failures();
  job.overloads = record.overloads();
  job.key = LoadDigest(record.key_digest());
  job.remembered = record.remembered();
  job.own_timeout = record.own_timeout();
  job.not_before = TimeFromMicros(record.not_before());
  job.quiet_at = TimeFromMicros(record.quiet_at());
  job.cool_at = TimeFromMicros(record.cool_at());
  job.expires_at = LoadDeadline(record.expires_at());
}

void Move(State& s, Job& job, Stage stage) {
  if (stage == Stage::kNowhere || stage == Stage::kRunning) s.job_timers.Clear(job);
  const Stage old = std::exchange(job.stage, stage);
  if (old == stage) return;
  Lane& lane = *job.lane;
  if (old != Stage::kNowhere) --lane.type->count(old);
  if (old == Stage::kBehindKey) --lane.behind_key;
  if (old == Stage::kInLane) s.scheduler.Remove(job);
  if (stage != Stage::kNowhere) ++lane.type->count(stage);
  if (stage == Stage::kBehindKey) ++lane.behind_key;
  if (stage == Stage::kInLane) s.scheduler.Add(job);
}

void Place(State& s, Job& job) {
  Key& key = s.keys[job.key];
  WEIR_CHECK(key.waiting == nullptr || key.waiting == &job);
  key.waiting = &job;
  const bool early = job.StartAt() > s.now;
  const Stage ready = key.grant == nullptr ? Stage::kInLane : Stage::kBehindKey;
  Move(s, job, early ? Stage::kScheduled : ready);
  s.job_timers.Set(job, std::min(early ? job.StartAt() : kNever, job.ExpiresAt()));
}

void Finish(State& s, Job& job, Verdict verdict) {
  const uint64_t id = job.id;
  Type& type = *job.lane->type;
  if (job.stage != Stage::kRunning) {
    const auto key = s.keys.find(job.key);
    key->second.waiting = nullptr;
    if (key->second.grant == nullptr) s.keys.erase(key);
  }
  Move(s, job, Stage::kNowhere);
  CloseKey(s, job, verdict.state, verdict.expired);

  store::JobRecord& record = Progress(s, job);
  record.set_state(verdict.state);
  record.set_finished_at(ToMicros(s.now));
  record.set_result(std::move(verdict.result));
  record.set_superseded_by(verdict.superseded_by);
  const Kind kind = KindOf(verdict.state);
  s.records.Delete(Table::kUnfinished, NumberRow(id));
  s.records.Write(TableOf(kind), NumberRow(id), record);
  s.retention.List(type.name, kind).add_job_ids(id);

  ++type.finished[verdict.state];
  if (verdict.state == v1::Job::FAILED || s.debug) {
    s.Note(verdict.state == v1::Job::FAILED ? Level::kWarn : Level::kDebug, "job finished",
           {{"job", id}, {"type", type.name}, {"state", v1::Job::State_Name(verdict.state)}});
  }
  s.lanes.Unuse(*job.lane);
  EraseFromFront(s.jobs, id);
  AnswerCallers(s, id, verdict.superseded_by);
}

void AddError(State& s, const Job& job, Ending ending, std::string_view error,
              std::string_view worker) {
  auto errors =
      s.records.Read<store::Errors>(Table::kErrors, NumberRow(job.id)).value_or(store::Errors());
  if (errors.attempts_size() == kMaxErrorsKept) errors.mutable_attempts()->DeleteSubrange(0, 1);
  v1::Attempt& attempt = *errors.add_attempts();
  attempt.set_number(job.attempts);
  attempt.set_ending(ending);
  attempt.set_error(Shorten(error, kMaxErrorBytes));
  attempt.set_worker(std::string(worker));
  *attempt.mutable_ended_at() = ToProto(s.ToWall(s.now));
  s.records.Write(Table::kErrors, NumberRow(job.id), errors);
}

void OnJobTimer(State& s, Job& job) {
  if (job.ExpiresAt() > s.now) return Place(s, job);
  ++job.lane->type->activity.attempts[v1::Attempt::EXPIRED];
  AddError(s, job, v1::Attempt::EXPIRED,
           "not started within " + FormatDuration(job.expires_at - job.submitted_at), "");
  Finish(s, job, {.state = v1::Job::FAILED, .expired = true});
}

void Sweep(State& s, Kind kind, Duration lifetime, const store::Expiry& expiry) {
  for (const uint64_t id : expiry.job_ids()) {
    const std::string row = NumberRow(id);
    if (kind != Kind::kSucceeded) {  // It may have been retried by hand since.
      const auto record = s.records.Read<store::JobRecord>(TableOf(kind), row);
      if (!record || TimeFromMicros(record->finished_at()) + lifetime > s.now) continue;
    }
    for (const Table table : {TableOf(kind), Table::kSpecs, Table::kErrors}) {
      s.records.Delete(table, row);
    }
  }
  for (const std::string& row : expiry.rows()) SweepKey(s, kind, lifetime, row);
}

}  // namespace weir::core

#include "coordinator/core/tables/jobs.h"

#include <utility>

#include "common/job_log.h"
#include "common/limits.h"
#include "coordinator/core/tables/btrees.h"

namespace weir::core {
namespace {

// What a job's record has both before and after it finishes.
void StartRecord(const Progress& progress, store::JobRecord& record) {
  record.Clear();
  record.set_priority(progress.priority);
  record.set_submitted_at(ToMicros(progress.submitted_at));
  record.set_attempts(progress.attempts);
  record.set_failures(progress.failures);
  record.set_overloads(progress.overloads);
  record.set_waits(progress.waits);
  record.set_has_after(progress.has_after);
  record.set_resumed(progress.resumed);
  record.set_spawned(progress.spawned);
  record.set_on_demand(progress.on_demand);
  record.set_keyless(progress.keyless);
}

Progress ProgressOf(const store::JobRecord& record) {
  return {.submitted_at = TimeFromMicros(record.submitted_at()),
          .not_before = TimeFromMicros(record.not_before()),
          .quiet_at = TimeFromMicros(record.quiet_at()),
          .cool_at = TimeFromMicros(record.cool_at()),
          .expires_at = LoadDeadline(record.expires_at()),
          .deadline_at = LoadDeadline(record.deadline_at()),
          .priority = record.priority(),
          .attempts = record.attempts(),
          .failures = record.failures(),
          .overloads = record.overloads(),
          .waits = static_cast<uint16_t>(record.waits()),
          .batch_cap = static_cast<uint16_t>(record.batch_cap()),
          .remembered = record.remembered(),
          .own_timeout = record.own_timeout(),
          .redirected = record.redirected(),
          .has_after = record.has_after(),
          .resumed = record.resumed(),
          .spawned = record.spawned(),
          .on_demand = record.on_demand(),
          .by_tenant = record.by_tenant(),
          .retried = record.retried(),
          .alone = record.alone(),
          .has_follow_up = record.has_follow_up(),
          .in_sequence = !record.sequence().empty(),
          .keyless = record.keyless(),
          .skip_failed = record.skip_failed(),
          .reopens = record.reopens()};
}

Table TableOf(Retention::Kind kind) {
  return kind == Retention::Kind::kFailed ? Table::kFailed : Table::kFinished;
}

}  // namespace

Retention::Kind KindOfJob(v1::Job::State state) {
  if (state == v1::Job::FAILED) return Retention::Kind::kFailed;
  return state == v1::Job::CANCELLED ? Retention::Kind::kCancelled : Retention::Kind::kSucceeded;
}

v1::Job::State Job::State() const {
  switch (stage_) {
    case Stage::kInLine:
    case Stage::kWaiting:
      return v1::Job::WAITING;
    case Stage::kScheduled:
      return v1::Job::SCHEDULED;
    case Stage::kRunning:
      return v1::Job::RUNNING;
    case Stage::kUnplaced:
    case Stage::kBehindKey:
    case Stage::kGathering:
    case Stage::kReady:
      break;
  }
  return v1::Job::QUEUED;
}

absl::Status Jobs::Load(
    absl::FunctionRef<absl::StatusOr<Handle<Needs>>(uint64_t, const std::string&)> resolve) {
  absl::Status status;
  store::JobRecord record;
  Handle<Needs> needs;  // Neighbours mostly have the same.
  sequences.Load();
  records_.Scan(Table::kUnfinished, {}, [&](std::string_view row, std::string_view value) {
    const uint64_t id = NumberOf(row);
    WEIR_CHECK(record.ParseFromArray(value.data(), static_cast<int>(value.size())));
    if (!needs || needs->bytes() != record.needs()) {
      absl::StatusOr<Handle<Needs>> resolved = resolve(id, record.needs());
      status = resolved.status();
      if (!status.ok()) return false;
      needs = *std::move(resolved);
    }
    jobs_.emplace_hint(
        jobs_.end(), id,
        std::make_unique<Job>(id, LoadDigest(record.key_digest()), needs, ProgressOf(record)));
    if (const std::optional<Spot> spot = LoadSpot(id, record))
      sequences.Add(id, *spot, record.has_after(), /*may_begin=*/false);
    return true;
  });
  sequences.Resume([&](uint64_t id) { return !Find(id)->progress_.reopens; });
  return status;
}

Job& Jobs::Add(uint64_t id, const Digest& key, Handle<Needs> needs, const Progress& progress,
               const StoredSpec& spec, const Spot& spot) {
  if (progress.in_sequence) sequences.Add(id, spot, progress.has_after, /*may_begin=*/true);
  auto added = std::make_unique<Job>(id, key, std::move(needs), progress);
  Job& job = *jobs_.emplace_hint(jobs_.end(), id, std::move(added))->second;
  specs.Add(id, spec);
  job.may_have_own_attempts_ = spec.has_max_attempts;
  if (!spec.blob.empty()) blobs_.SetPayload(id, spec.blob);
  index_.Set(id, job.needs_->TenantName());
  Save(job);
  return job;
}

void Jobs::DropVerdict(uint64_t id) {
  store::History history = HistoryOf(id);
  if (history.retries() == 0)
    history.set_first_submitted_at(ToMicros(Finished(id).value().progress.submitted_at));
  history.set_retries(history.retries() + 1);
  records_.Write(Table::kHistory, NumberRow(id), history);
  DropPlaceOfFailed(id);
  records_.Delete(Table::kFailed, NumberRow(id));
  records_.Delete(Table::kFinished, NumberRow(id));
}

void Jobs::Replace(Job& job, Handle<Needs> needs, const Progress& progress,
                   const StoredSpec& spec) {
  if (job.progress_.attempts > 0 || job.progress_.redirected || job.progress_.retried) {
    records_.Delete(Table::kHistory, NumberRow(job.id()));
  }
  job.needs_ = std::move(needs);
  const bool has_follow_up = std::exchange(job.progress_, progress).has_follow_up;
  job.progress_.has_follow_up = has_follow_up;
  specs.Delete(job.id());
  specs.Add(job.id(), spec);
  job.may_have_own_attempts_ = spec.has_max_attempts;
  blobs_.SetPayload(job.id(), spec.blob);
  index_.Set(job.id(), job.needs_->TenantName());
  Save(job);
}

void Jobs::Update(Job& job, const Progress& progress) {
  if (job.progress_.redirected && !progress.redirected) DropRedirect(job.id());
  if (std::exchange(job.progress_, progress) != progress) Save(job);
}

void Jobs::SetKey(Job& job, const Digest& key, bool by_tenant) {
  job.key_ = key;
  job.progress_.by_tenant = by_tenant;
  Save(job);
}

void Jobs::SetNeeds(Job& job, Handle<Needs> needs) {
  const bool same = needs->bytes() == job.needs_->bytes();
  job.needs_ = std::move(needs);
  if (!same) Save(job);
}

void Jobs::RecordStage(Job& job, Stage stage) {
  const Stage old = job.stage_;
  job.stage_ = stage;
  job.type().Move(old, stage);
  if (job.needs_->tenant() == nullptr) return;
  job.needs_->account()->Move(old, stage);
  const int change =
      static_cast<int>(old == Stage::kUnplaced) - static_cast<int>(stage == Stage::kUnplaced);
  job.needs_->tenant()->CountUnfinished(change);
  if (!job.progress_.by_tenant) job.type().with_shared_keys += change;
}

void Jobs::AddError(const Job& job, v1::Attempt attempt) {
  store::History history = HistoryOf(job.id());
  Attempts& attempts = *history.mutable_attempts();
  if (attempts.size() == kMaxErrorsKept) attempts.DeleteSubrange(0, 1);
  attempt.set_retries(history.retries());
  attempts.Add(std::move(attempt));
  records_.Write(Table::kHistory, NumberRow(job.id()), history);
}

void Jobs::AddLog(const Job& job, const v1::JobLog& log) {
  store::History history = HistoryOf(job.id());
  Append(*history.mutable_log(), log);
  records_.Write(Table::kHistory, NumberRow(job.id()), history);
}

void Jobs::SetReplaced(uint64_t id, uint64_t by) {
  if (!Exists(id)) return;
  store::History history = HistoryOf(id);
  history.set_replaced_by(by);
  records_.Write(Table::kHistory, NumberRow(id), history);
}

void Jobs::SetRedirect(Job& job, const Redirect& redirect) {
  store::History history = HistoryOf(job.id());
  *history.mutable_redirect() = redirect.to;
  history.set_time_left(redirect.time_left.count());
  records_.Write(Table::kHistory, NumberRow(job.id()), history);
  job.progress_.redirected = true;
  Save(job);
}

void Jobs::DropRedirect(uint64_t id) {
  store::History history = HistoryOf(id);
  if (history.attempts().empty() && !history.has_log() && history.retries() == 0)
    return records_.Delete(Table::kHistory, NumberRow(id));
  history.clear_redirect();
  history.clear_time_left();
  records_.Write(Table::kHistory, NumberRow(id), history);
}

const store::JobRecord& Jobs::Finish(Job& job, const Progress& progress, Verdict verdict) {
  const uint64_t id = job.id();
  if (job.progress_.redirected) DropRedirect(id);
  StartRecord(progress, record_);
  record_.set_state(verdict.state);
  record_.set_finished_at(ToMicros(now_));
  record_.set_result(std::move(verdict.result));
  results.MoveApart(id, record_);
  if (verdict.result_blob != nullptr) {
    *record_.mutable_result_blob() = *verdict.result_blob;
    blobs_.Hold(id, Blobs::Role::kResult, verdict.result_blob->id());
  }
  if (!verdict.revision.empty()) record_.set_revision(std::string(verdict.revision));
  record_.set_superseded_by(verdict.superseded_by);
  if (KindOfJob(verdict.state) == Retention::Kind::kSucceeded) signals_.Close(id);
  records_.Delete(Table::kUnfinished, NumberRow(id));
  if (progress.in_sequence) {
    const Spot spot = sequences.Remove(id, progress.has_after);
    if (verdict.state == v1::Job::FAILED) {
      sequences.AddFailure(id, spot);
      StoreSpot(id, spot, record_);
    }
  }
  if (verdict.stored) StoreFinished(id, job.type().name(), record_);
  timers.Clear(job);
  if (!resubmitted_at_.empty()) resubmitted_at_.erase(id);
  EraseFromFront(jobs_, id);
  return record_;
}

void Jobs::StoreFinished(uint64_t id, const std::string& type, const store::JobRecord& record) {
  const Retention::Kind kind = KindOfJob(record.state());
  records_.Write(TableOf(kind), NumberRow(id), record);
  store::Expiry& listed = retention_.List(type, kind);
  listed.add_job_ids(id);
  if (record.has_after() || record.resumed()) listed.add_pipeline_ids(id);
}

void Jobs::GiveUpPlace(uint64_t id, const std::string& type, v1::Job::State state) {
  auto record = records_.Read<store::JobRecord>(Table::kFailed, NumberRow(id)).value();
  sequences.DropFailure(LoadSpot(id, record).value());
  record.clear_sequence();
  record.clear_place();
  if (state != v1::Job::FAILED) {
    records_.Delete(Table::kFailed, NumberRow(id));
    record.set_state(state);
    record.set_finished_at(ToMicros(now_));
  }
  StoreFinished(id, type, record);
}

void Jobs::DropPlaceOfFailed(uint64_t id) {
  if (!sequences.MayHaveFailures()) return;
  const auto record = records_.Read<store::JobRecord>(Table::kFailed, NumberRow(id));
  if (const std::optional<Spot> spot = record ? LoadSpot(id, *record) : std::nullopt)
    sequences.DropFailure(*spot);
}

void Jobs::SetCancelledBy(uint64_t id, const std::string& name) {
  auto record = records_.Read<store::JobRecord>(Table::kFinished, NumberRow(id)).value();
  record.set_cancelled_by(name);
  records_.Write(Table::kFinished, NumberRow(id), record);
}

void Jobs::Sweep(uint64_t id, Retention::Kind kind, Duration lifetime) {
  if (kind != Retention::Kind::kSucceeded) {
    const auto record = records_.Read<store::JobRecord>(TableOf(kind), NumberRow(id));
    if (!record || TimeFromMicros(record->finished_at()) + lifetime > now_) return;
    if (!record->sequence().empty()) return;  // GiveUpPlace lists it again.
  }
  Remove(id, kind, /*by_hand=*/false);
}

void Jobs::Remove(uint64_t id, Retention::Kind kind, bool by_hand) {
  if (by_hand && kind == Retention::Kind::kFailed) DropPlaceOfFailed(id);
  if (results.IsUsed(id) && Exists(id) && Finished(id)->record.result_apart())
    results.DropUse(id, by_hand);
  specs.Delete(id);
  for (const Table table : {TableOf(kind), Table::kHistory}) {
    if (records_.Has(table, id)) records_.Delete(table, NumberRow(id));
  }
  index_.Set(id, "");
  blobs_.Release(id, by_hand);
  signals_.Close(id);
}

bool Jobs::WasSubmittedAfter(const Job& job, Time time) const {
  const auto again = resubmitted_at_.find(job.id());
  return (again == resubmitted_at_.end() ? job.progress_.submitted_at : again->second) > time;
}

bool Jobs::MayHaveEndedAs(uint64_t id, v1::Job::State state) const {
  return records_.Has(TableOf(KindOfJob(state)), id);
}

Job* Jobs::Find(uint64_t id) const {
  const auto found = FindFromFront(jobs_, id);
  return found == jobs_.end() ? nullptr : found->second.get();
}

std::optional<FinishedJob> Jobs::Finished(uint64_t id) const {
  auto record = records_.Read<store::JobRecord>(Table::kFinished, NumberRow(id));
  if (!record) record = records_.Read<store::JobRecord>(Table::kFailed, NumberRow(id));
  if (!record) return std::nullopt;
  return FinishedJob{ProgressOf(*record), TimeFromMicros(record->finished_at()),
                     *std::move(record)};
}

store::History Jobs::HistoryOf(uint64_t id) const {
  return records_.Read<store::History>(Table::kHistory, NumberRow(id)).value_or(store::History());
}

std::optional<Redirect> Jobs::RedirectOf(uint64_t id) const {
  store::History history = HistoryOf(id);
  if (!history.has_redirect()) return std::nullopt;
  return Redirect{std::move(*history.mutable_redirect()), Duration(history.time_left())};
}

void Jobs::VisitStoredBelow(uint64_t id, std::optional<v1::Job::State> state,
                            absl::FunctionRef<bool(uint64_t)> visit) const {
  records_.VisitBelow(state ? TableOf(KindOfJob(*state)) : Table::kSpecs, id, visit);
}

bool Jobs::IsStored(const Job& job) const {
  const auto record = records_.Read<store::JobRecord>(Table::kUnfinished, NumberRow(job.id()));
  return record && ProgressOf(*record) == job.progress_ &&
         LoadDigest(record->key_digest()) == job.key_;
}

void Jobs::Save(const Job& job) {
  const Progress& progress = job.progress_;
  StartRecord(progress, record_);
  record_.set_needs(job.needs_->bytes());
  StoreDigest(job.key_, *record_.mutable_key_digest());
  record_.set_remembered(progress.remembered);
  record_.set_own_timeout(progress.own_timeout);
  record_.set_redirected(progress.redirected);
  record_.set_not_before(ToMicros(progress.not_before));
  record_.set_quiet_at(ToMicros(progress.quiet_at));
  record_.set_cool_at(ToMicros(progress.cool_at));
  record_.set_expires_at(StoreDeadline(progress.expires_at));
  record_.set_deadline_at(StoreDeadline(progress.deadline_at));
  record_.set_batch_cap(progress.batch_cap);
  record_.set_by_tenant(progress.by_tenant);
  record_.set_retried(progress.retried);
  record_.set_alone(progress.alone);
  record_.set_has_follow_up(progress.has_follow_up);
  if (progress.in_sequence) {
    StoreSpot(job.id(), sequences.SpotOf(job.id()), record_);
    record_.set_skip_failed(progress.skip_failed);
    record_.set_reopens(progress.reopens);
  }
  records_.Write(Table::kUnfinished, NumberRow(job.id()), record_);
}

}  // namespace weir::core

#include "coordinator/core/keys.h"

#include "common/limits.h"
#include "coordinator/core/jobs.h"

namespace weir::core {
namespace {

using Kind = Retention::Kind;

bool IsBlank(const store::KeyRecord& record) {
  return record.version().empty() && record.memo().empty() && record.payload_digest().empty();
}

// A failure counts for as long as the failed job can be seen and retried. A blank record only
// allows a retry by hand, so it too lasts as long as its job.
Kind KindOf(const store::KeyRecord& record) {
  if (record.lapsed()) return Kind::kKeys;
  if (record.state() == v1::Job::FAILED) return Kind::kFailed;
  return IsBlank(record) ? Kind::kCancelled : Kind::kKeys;
}

bool HasOutlived(const State& s, const store::KeyRecord& record, Duration lifetime) {
  return IsFinished(record.state()) && TimeFromMicros(record.finished_at()) + lifetime <= s.now;
}

// A client that mirrors something by versions must still find the key, or it could never send the
// deletion.
bool OutlastsFailure(const Type& type, const store::KeyRecord& record) {
  return KindOf(record) == Kind::kFailed && !record.version().empty() &&
         type.settings.remember_for > type.settings.failed_retention;
}

// Stores the record of a key whose newest job has finished, and starts its lifetime.
void Shelve(State& s, const Type& type, const std::string& row, store::KeyRecord& record) {
  record.set_finished_at(ToMicros(s.now));
  // Entries for what is never swept would pile up, one for each of the key's jobs.
  if (Retention::Lifetime(type.settings, KindOf(record)) < kForever) {
    s.retention.List(type.name, KindOf(record)).add_rows(row);
  }
  s.records.Write(Table::kKeys, row, record);
}

// Most types never use versions, memos or caches, and so need no read for each new key.
bool Remembers(State& s, Type& type) {
  if (type.remembers) return *type.remembers;
  type.remembers = false;
  const Range rows{ScopedRow(type.name, ""), type.name + '\1'};
  s.records.Scan(Table::kKeys, rows, [&](std::string_view /*row*/, std::string_view /*value*/) {
    type.remembers = true;
    return false;
  });
  return *type.remembers;
}

std::string RowOf(State& s, const Job& job) {
  return ScopedRow(job.lane->type->name, ReadSpec(s, job.id).key());
}

}  // namespace

Job* UnfinishedJobOf(const State& s, const Digest& key) {
  const auto found = s.keys.find(key);
  if (found == s.keys.end()) return nullptr;
  return found->second.waiting != nullptr ? found->second.waiting : found->second.grant->job;
}

std::optional<store::KeyRecord> ReadKey(State& s, Type& type, const std::string& row) {
  if (!Remembers(s, type)) return std::nullopt;
  auto record = s.records.Read<store::KeyRecord>(Table::kKeys, row);
  if (!record) return record;
  if (HasOutlived(s, *record, Retention::Lifetime(type.settings, KindOf(*record)))) record->Clear();
  return record;
}

void OpenKey(State& s, Job& job, const Submission& submission,
             std::optional<store::KeyRecord> record) {
  // Under REPLACE even a blank record tells which job is the newest, and so may be retried by hand.
  job.remembered = record || !submission.version.empty() || !submission.payload_digest.empty() ||
                   job.lane->type->settings.on_duplicate == v1::TypeConfig::REPLACE;
  if (!job.remembered) return;
  job.lane->type->remembers = true;
  store::KeyRecord opened;
  opened.set_job_id(job.id);
  opened.set_version(submission.version);
  opened.set_payload_digest(submission.payload_digest);
  if (record) opened.set_memo(record->memo());
  s.records.Write(Table::kKeys, submission.key_row, opened);
}

void CloseKey(State& s, const Job& job, v1::Job::State state, bool expired) {
  if (!job.remembered) return;
  const Type& type = *job.lane->type;
  const std::string row = RowOf(s, job);
  auto record = s.records.Read<store::KeyRecord>(Table::kKeys, row);
  if (!record || record->job_id() != job.id) return;
  if (state == v1::Job::CANCELLED || expired) record->clear_version();
  if (state != v1::Job::SUCCEEDED) record->clear_payload_digest();
  if (IsBlank(*record) &&
      (state == v1::Job::SUCCEEDED || type.settings.on_duplicate != v1::TypeConfig::REPLACE)) {
    return s.records.Delete(Table::kKeys, row);
  }
  // A job that never ran leaves the memo to last for `remember_for`, as a cancelled one does.
  record->set_state(expired && !IsBlank(*record) ? v1::Job::CANCELLED : state);
  Shelve(s, type, row, *record);
}

void SetMemo(State& s, Job& job, const std::string& memo, bool forget) {
  const bool keyless = job.lane->type->settings.on_duplicate == v1::TypeConfig::ALLOW;
  if (keyless || (!job.remembered && memo.empty())) return;
  const std::string row = RowOf(s, job);
  auto record = s.records.Read<store::KeyRecord>(Table::kKeys, row);
  if (!record) record.emplace().set_job_id(job.id);
  record->set_memo(forget ? "" : memo);
  if (forget && record->job_id() == job.id) {
    record->clear_version();
    record->clear_payload_digest();
  }
  job.remembered = true;
  job.lane->type->remembers = true;
  // Its follow-up has already been cancelled, or has expired.
  if (IsFinished(record->state())) return Shelve(s, *job.lane->type, row, *record);
  s.records.Write(Table::kKeys, row, *record);
}

void StartCooldown(State& s, const Job& job, const std::string& row, Time accepted_at) {
  store::CooldownRecord record;
  record.set_job_id(job.id);
  record.set_accepted_at(ToMicros(accepted_at));
  s.records.Write(Table::kCooldowns, row, record);
  // With the job's id, so that the sweep can tell whether a later job has taken the record over.
  s.retention.List(job.lane->type->name, Kind::kCooldowns).add_rows(NumberRow(job.id) + row);
}

void SweepKey(State& s, Kind kind, Duration lifetime, const std::string& row) {
  if (kind == Kind::kCooldowns) {
    const std::string own_row = row.substr(sizeof(uint64_t));
    const auto record = s.records.Read<store::CooldownRecord>(Table::kCooldowns, own_row);
    if (record && record->job_id() == NumberOf(row)) s.records.Delete(Table::kCooldowns, own_row);
    return;
  }
  auto record = s.records.Read<store::KeyRecord>(Table::kKeys, row);
  if (!record || KindOf(*record) != kind || !HasOutlived(s, *record, lifetime)) return;
  const absl::StatusOr<Type*> type = s.types.Get(SplitRow(row).first);
  if (!type.ok() || !OutlastsFailure(**type, *record)) return s.records.Delete(Table::kKeys, row);
  record->clear_version();
  record->set_lapsed(true);
  Shelve(s, **type, row, *record);
}

absl::StatusOr<v1::ListKeysResponse> Handle(State& s, const v1::ListKeysRequest& request) {
  WEIR_RETURN_IF_ERROR(At("type", CheckName(request.type())));
  WEIR_ASSIGN_OR_RETURN(const Type* const type, s.types.Get(request.type()));
  // No UTF-8 has the byte 0xff.
  const Range rows{ScopedRow(type->name, std::max(request.prefix(), request.page_token())),
                   ScopedRow(type->name, request.prefix() + '\xff')};
  v1::ListKeysResponse response;
  if (rows.begin >= rows.end) return response;
  size_t bytes = 0;
  s.records.Scan(Table::kKeys, rows, [&](std::string_view row, std::string_view value) {
    if (bytes > kResponseBytes / 2) {
      response.set_next_page_token(SplitRow(row).second);
      return false;
    }
    bytes += row.size() + value.size() + 16;
    auto record = Parse<store::KeyRecord>(value);
    if (HasOutlived(s, record, Retention::Lifetime(type->settings, KindOf(record)))) {
      if (!OutlastsFailure(*type, record)) return true;
      record.clear_version();
    }
    v1::ListKeysResponse::Key& key = *response.add_keys();
    key.set_key(SplitRow(row).second);
    key.set_version(std::move(*record.mutable_version()));
    key.set_job_id(record.job_id());
    const Job* unfinished = FindJob(s, record.job_id());
    key.set_state(unfinished == nullptr ? record.state() : StateOf(*unfinished));
    return true;
  });
  return response;
}

}  // namespace weir::core

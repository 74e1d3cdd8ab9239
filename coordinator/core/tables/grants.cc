#include "coordinator/core/tables/grants.h"

#include <algorithm>
#include <vector>

#include "coordinator/core/tables/btrees.h"

namespace weir::core {
namespace {

// Over those of the last grant, which mostly has the same pools.
void WriteClaims(std::span<const HeldClaim> claims, store::GrantRecord& record) {
  auto& written = *record.mutable_claims();
  while (written.size() > std::ssize(claims)) written.RemoveLast();
  record.clear_probes();
  for (int i = 0; i < std::ssize(claims); ++i) {
    const HeldClaim& held = claims[i];
    if (held.probe) record.add_probes(i);
    store::Claim& claim = i < written.size() ? written[i] : *written.Add();
    if (claim.pool() != held.pool) claim.mutable_pool()->assign(held.pool);
    if (claim.key() != held.key) claim.mutable_key()->assign(held.key);
    claim.set_weight(held.weight);
  }
}

void WriteBatch(const Grant& grant, store::GrantRecord& record) {
  record.clear_batch();
  record.clear_weights();
  record.set_mixed(grant.terms().mixed);
  if (!grant.IsBatch()) return;
  record.mutable_weights()->Add(grant.terms().weights.begin(), grant.terms().weights.end());
  for (const Covered& covered : grant.jobs()) {
    store::Member& member = *record.add_batch();
    member.set_job_id(covered.job_id);
    StoreDigest(covered.key, *member.mutable_key_digest());
    member.set_dropped(covered.dropped);
  }
}

std::vector<HeldClaim> ReadClaims(const store::GrantRecord& record) {
  std::vector<HeldClaim> claims;
  for (const store::Claim& claim : record.claims()) {
    const bool probe = std::ranges::count(record.probes(), claims.size()) > 0;
    claims.push_back({claim.pool(), claim.key(), claim.weight(), probe});
  }
  return claims;
}

std::shared_ptr<const Resources> ReadResources(const store::GrantRecord& record) {
  auto resources = std::make_shared<Resources>();
  for (const std::string& text : record.resources())
    resources->push_back(ParseResource(text).value());
  return resources;
}

GrantState StateIn(const store::GrantRecord& record) {
  if (record.released_at() != 0) return GrantState::kLingering;
  const bool stopped = record.stop_reason() != v1::Attempt::ENDING_UNSPECIFIED;
  return stopped ? GrantState::kStopping : GrantState::kRunning;
}

}  // namespace

absl::Status Grants::Load(
    const Jobs& jobs, Workers& workers,
    absl::FunctionRef<absl::Status(Grant&, std::span<const HeldClaim>)> restore) {
  absl::Status status;
  records_.Scan(Table::kGrants, {}, [&](std::string_view row, std::string_view value) {
    const auto record = Parse<store::GrantRecord>(value);
    const GrantState state = StateIn(record);
    GrantTerms terms{
        .upstream = record.upstream(),
        .granted_at = TimeFromMicros(record.granted_at()),
        .timeout_at = LoadDeadline(record.timeout_at()),
        .alone = record.alone(),
        .loading = record.loading(),
        .timed_from = TimeFromMicros(std::max(record.granted_at(), record.timed_from()))};
    if (!record.resources().empty()) terms.resources = ReadResources(record);
    terms.mixed = record.mixed();
    terms.weights.assign(record.weights().begin(), record.weights().end());
    if (record.job_id() != 0 && state == GrantState::kRunning) {
      const Job* job = jobs.Find(record.job_id());
      WEIR_CHECK(job != nullptr);
      terms.jobs.push_back({job->id(), job->key()});
    } else if (record.job_id() != 0) {
      terms.jobs.push_back({record.job_id(), LoadDigest(record.key_digest())});
    }
    for (const store::Member& member : record.batch()) {
      terms.jobs.push_back({member.job_id(), LoadDigest(member.key_digest()), member.dropped()});
      if (member.dropped()) dropped_.insert({member.job_id(), NumberOf(row)});
    }
    Worker* worker =
        state == GrantState::kLingering
            ? nullptr
            : &workers.AddStored(record.instance(), record.worker_name(), record.stream_number());
    Grant& grant = Insert(NumberOf(row), worker, std::move(terms));
    const store::Staged& staged = record.staged();
    grant.saves_ = {record.saves(), staged.children(), staged.parts(),
                    static_cast<uint32_t>(staged.bytes())};
    grant.stop_reason_ = record.stop_reason();
    grant.stopped_at_ = TimeFromMicros(record.stopped_at());
    grant.released_at_ = TimeFromMicros(record.released_at());
    SetState(grant, state);
    status = restore(grant, ReadClaims(record));
    return status.ok();
  });
  return status;
}

Grant& Grants::Add(uint64_t token, Worker& worker, GrantTerms terms,
                   std::span<const HeldClaim> claims) {
  Grant& grant = Insert(token, &worker, std::move(terms));
  // Neighbouring grants mostly go to one worker, and comparing is cheaper than copying.
  if (record_.instance() != worker.instance()) record_.set_instance(worker.instance());
  if (record_.worker_name() != worker.name()) record_.set_worker_name(worker.name());
  record_.set_stream_number(worker.stream_number());
  record_.set_job_id(grant.IsBatch() ? 0 : grant.FirstJobId());
  WriteBatch(grant, record_);
  record_.set_upstream(grant.terms_.upstream);
  record_.set_granted_at(ToMicros(grant.terms_.granted_at));
  record_.set_timeout_at(StoreDeadline(grant.terms_.timeout_at));
  record_.set_alone(grant.terms_.alone);
  record_.set_loading(grant.terms_.loading);
  record_.clear_resources();
  if (grant.terms_.resources) {
    for (const Resource& each : *grant.terms_.resources) record_.add_resources(each.Text());
  }
  WriteClaims(claims, record_);
  records_.Write(Table::kGrants, NumberRow(token), record_);
  return grant;
}

void Grants::Drop(Grant& grant, const Digest& key) {
  Covered& covered = *std::ranges::find(grant.terms_.jobs, key, &Covered::key);
  covered.dropped = true;
  dropped_.insert({covered.job_id, grant.token()});
  WriteJobs(grant);
}

void Grants::SetKey(Grant& grant, const Digest& old, const Digest& key) {
  std::ranges::find(grant.terms_.jobs, old, &Covered::key)->key = key;
  WriteJobs(grant);
}

void Grants::WriteJobs(const Grant& grant) {
  store::GrantRecord record = grant.IsRunning() ? Read(grant) : ReadEnded(grant);
  WriteBatch(grant, record);
  records_.Write(Table::kGrants, NumberRow(grant.token()), record);
}

void Grants::SetClaims(const Grant& grant, std::span<const HeldClaim> claims) {
  store::GrantRecord record = Read(grant);
  WriteClaims(claims, record);
  records_.Write(Table::kGrants, NumberRow(grant.token()), record);
}

void Grants::SetLoading(Grant& grant, bool loading, Time timeout_at) {
  grant.terms_.loading = loading;
  grant.terms_.loaded = true;
  grant.terms_.timed_from = now_;
  grant.terms_.timeout_at = timeout_at;
  timers.Set(grant, timeout_at);
  store::GrantRecord record = Read(grant);
  record.set_loading(loading);
  record.set_timed_from(ToMicros(now_));
  record.set_timeout_at(StoreDeadline(timeout_at));
  records_.Write(Table::kGrants, NumberRow(grant.token()), record);
}

void Grants::RecordSave(Grant& grant, const Saves& saves) {
  grant.saves_ = saves;
  store::GrantRecord record = Read(grant);
  record.set_saves(saves.last);
  record.mutable_staged()->set_children(saves.children);
  record.mutable_staged()->set_parts(saves.parts);
  record.mutable_staged()->set_bytes(saves.bytes);
  records_.Write(Table::kGrants, NumberRow(grant.token()), record);
}

void Grants::Stop(Grant& grant, Ending reason) {
  grant.stop_reason_ = reason;
  grant.stopped_at_ = now_;
  SetState(grant, GrantState::kStopping);
  store::GrantRecord record = ReadEnded(grant);
  record.set_stop_reason(reason);
  record.set_stopped_at(ToMicros(now_));
  records_.Write(Table::kGrants, NumberRow(grant.token()), record);
}

void Grants::Linger(Grant& grant, std::span<const HeldClaim> claims) {
  if (grant.worker_ != nullptr) grant.released_at_ = now_;
  TakeFromWorker(grant);
  SetState(grant, GrantState::kLingering);
  store::GrantRecord record = ReadEnded(grant);
  record.clear_instance();
  record.clear_worker_name();
  record.clear_stream_number();
  WriteClaims(claims, record);
  record.set_released_at(ToMicros(grant.released_at_));
  records_.Write(Table::kGrants, NumberRow(grant.token()), record);
}

void Grants::Remove(Grant& grant) {
  const uint64_t token = grant.token();
  TakeFromWorker(grant);
  Unlist(grant);
  for (const Covered& covered : grant.jobs()) {
    if (covered.dropped) dropped_.erase({covered.job_id, token});
  }
  timers.Clear(grant);
  records_.Delete(Table::kGrants, NumberRow(token));
  EraseFromFront(grants_, token);
}

Grant* Grants::Find(uint64_t token) const {
  const auto found = FindFromFront(grants_, token);
  return found == grants_.end() ? nullptr : found->second.get();
}

Grant* Grants::LeftBy(uint64_t job_id) const {
  const auto found = ended_.lower_bound({job_id, 0});
  return found == ended_.end() || found->first != job_id ? nullptr : Find(found->second);
}

bool Grants::IsStopping(uint64_t job_id) const {
  const auto dropped = dropped_.lower_bound({job_id, 0});
  return LeftBy(job_id) != nullptr || (dropped != dropped_.end() && dropped->first == job_id);
}

const absl::btree_set<uint64_t>& Grants::TokensOf(const Worker& worker) const {
  static const absl::btree_set<uint64_t> kNone;
  const auto found = by_worker_.find(&worker);
  return found == by_worker_.end() ? kNone : found->second;
}

void Grants::VisitStuck(absl::FunctionRef<bool(const Grant&)> visit) const {
  for (const auto& [since, token] : stopping_) {
    const Grant& grant = *Find(token);
    if (!grant.IsStuck(now_) || !visit(grant)) return;
  }
}

Grant& Grants::Insert(uint64_t token, Worker* worker, GrantTerms terms) {
  if (worker != nullptr) {
    absl::btree_set<uint64_t>& tokens = by_worker_[worker];
    tokens.insert(tokens.end(), token);
  }
  auto grant = std::make_unique<Grant>(token, worker, std::move(terms));
  return *grants_.emplace_hint(grants_.end(), token, std::move(grant))->second;
}

void Grants::SetState(Grant& grant, GrantState state) {
  Unlist(grant);
  grant.state_ = state;
  if (grant.IsRunning()) return;
  if (state == GrantState::kStopping) stopping_.insert({grant.stopped_at_, grant.token()});
  for (const Covered& covered : grant.jobs()) ended_.insert({covered.job_id, grant.token()});
}

// From the indexes of grants that are not running.
void Grants::Unlist(const Grant& grant) {
  if (grant.IsRunning()) return;
  stopping_.erase({grant.stopped_at_, grant.token()});
  for (const Covered& covered : grant.jobs()) ended_.erase({covered.job_id, grant.token()});
}

void Grants::TakeFromWorker(Grant& grant) {
  if (grant.worker_ == nullptr) return;
  const auto tokens = by_worker_.find(std::exchange(grant.worker_, nullptr));
  EraseFromFront(tokens->second, grant.token());
  if (tokens->second.empty()) by_worker_.erase(tokens);
}

store::GrantRecord Grants::Read(const Grant& grant) const {
  return records_.Read<store::GrantRecord>(Table::kGrants, NumberRow(grant.token())).value();
}

// With the key, which the job's own record may no longer be there to give.
store::GrantRecord Grants::ReadEnded(const Grant& grant) const {
  store::GrantRecord record = Read(grant);
  StoreDigest(grant.jobs().empty() ? Digest() : grant.jobs()[0].key, *record.mutable_key_digest());
  return record;
}

}  // namespace weir::core

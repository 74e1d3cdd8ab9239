#include "coordinator/core/grants.h"

#include <algorithm>

#include "common/limits.h"
#include "coordinator/core/attempts.h"
#include "coordinator/core/btrees.h"
#include "coordinator/core/jobs.h"
#include "coordinator/core/keys.h"
#include "coordinator/core/queries.h"
#include "coordinator/core/workers.h"

namespace weir::core {
namespace {

using v1::Attempt;

void SaveGrant(State& s, const Grant& grant) {
  store::GrantRecord& record = s.grant_record;
  record.Clear();
  record.set_job_id(grant.job_id);
  if (!grant.IsLive()) StoreDigest(grant.key, *record.mutable_key_digest());
  if (grant.worker != nullptr) {
    record.set_instance(grant.worker->instance);
    record.set_worker_name(grant.worker->name);
    record.set_stream_number(grant.worker->stream_number);
  }
  for (const Permit& permit : grant.permits) {
    if (permit.probe) record.add_probes(record.claims_size());
    store::Claim& claim = *record.add_claims();
    claim.set_pool(permit.bucket->pool.name);
    if (!permit.bucket->key.empty()) claim.set_key(permit.bucket->key);
    claim.set_weight(permit.weight);
  }
  record.set_upstream(grant.upstream);
  record.set_granted_at(ToMicros(grant.granted_at));
  record.set_timeout_at(StoreDeadline(grant.timeout_at));
  record.set_stop_reason(grant.stop_reason);
  record.set_stopped_at(ToMicros(grant.stopped_at));
  record.set_released_at(ToMicros(grant.released_at));
  s.records.Write(Table::kGrants, NumberRow(grant.id), record);
}

Grant& AddGrant(State& s, uint64_t token, Worker* worker) {
  Grant& grant = *s.grants.emplace_hint(s.grants.end(), token, std::make_unique<Grant>())->second;
  grant.id = token;
  grant.worker = worker;
  if (worker != nullptr) worker->grants.emplace_hint(worker->grants.end(), token, &grant);
  return grant;
}

// The caller has the use of the bucket.
void AddPermit(Grant& grant, Bucket& bucket, uint32_t weight, bool probe) {
  bucket.Hold(weight, probe);
  grant.permits.push_back({{&bucket, weight}, probe, bucket.used()});
}

void FreePermit(State& s, const Permit& permit) {
  permit.bucket->Free(permit.weight, permit.probe);
  s.pools.Unuse(*permit.bucket);
}

void Start(State& s, Job& job, Grant& grant, v1::Grant& out) {
  Type& type = *job.lane->type;
  type.activity.OnGrant(s.now, s.now - job.ReadyAt(), type.count(Stage::kRunning) == 0);
  type.wait_times.Add(s.now - job.ReadyAt());
  Move(s, job, Stage::kRunning);
  grant.job_id = job.id;
  grant.job = &job;
  grant.key = job.key;
  const Duration timeout =
      job.own_timeout ? FromProto(ReadSpec(s, job.id).timeout()) : type.settings.timeout;
  if (timeout < kForever) {
    grant.timeout_at = s.now + timeout;
    s.grant_timers.Set(grant, grant.timeout_at);
    *out.mutable_timeout() = ToProto(timeout);
  }
  out.set_job_id(job.id);
  out.set_attempt(job.attempts + 1);
  if (!job.remembered) return;
  if (const auto key = ReadKey(s, type, ScopedRow(type.name, ReadSpec(s, job.id).key()))) {
    out.set_memo(key->memo());
  }
}

// Returns the size of the job that will be sent. The caller must Relist the worker.
size_t MakeGrant(State& s, Job& job, Worker& worker) {
  s.keys.prefetch(job.key);  // Behind a long backlog it is far from the cache.
  s.meta.set_last_token(s.meta.last_token() + 1);
  Grant& grant = AddGrant(s, s.meta.last_token(), &worker);
  grant.granted_at = s.now;
  grant.upstream = job.lane->upstream;
  for (const auto& [bucket, weight] : job.lane->claims) {
    ++bucket->users;
    bucket->pool.activity.OnGrant(s.now, s.now - job.ReadyAt(), bucket->pool.used == 0);
    AddPermit(grant, *bucket, weight, bucket->tripped());
    if (bucket->Spend(weight, s.now)) s.pools.Save(*bucket);
  }
  v1::Grant out;
  out.set_token(grant.id);
  if (!job.lane->type->IsHolders()) Start(s, job, grant, out);
  SaveGrant(s, grant);
  const std::string_view spec =
      grant.job == nullptr ? "" : s.records.Get(Table::kSpecs, NumberRow(job.id)).value();
  OutgoingTo(s, worker).Add(out, spec);
  if (grant.job != nullptr) s.keys[job.key] = {.grant = &grant};
  return spec.size() + out.memo().size();
}

// Leaves a worker at the head of its types' lists until it is full or has a batch of work.
class Batcher {
 public:
  explicit Batcher(State& state) : s_(state) {}
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;
  ~Batcher() { Close(); }

  void OnGrant(Worker& worker, const Type& type) {
    if (&worker != worker_) Close();
    worker_ = &worker;
    work_ += type.usual_work;
    if (++grants_ >= worker.free_slots || work_ >= kWorkInABatch) Close();
  }

 private:
  void Close() {
    if (worker_ != nullptr) Relist(s_, *std::exchange(worker_, nullptr));
    work_ = {};
    grants_ = 0;
  }

  State& s_;
  Worker* worker_ = nullptr;
  std::chrono::duration<double> work_{};
  int64_t grants_ = 0;
};

// Frees the permits of a released grant whose linger is over. With the last go the key and the
// grant.
void FreeRested(State& s, Grant& grant, bool linger) {
  Time next = kNever;
  auto& permits = grant.permits;
  permits.erase(std::remove_if(permits.begin(), permits.end(),
                               [&](const Permit& permit) {
                                 const Time until =
                                     grant.released_at + permit.bucket->settings().linger;
                                 if (linger && until > s.now) {
                                   next = std::min(next, until);
                                   return false;
                                 }
                                 FreePermit(s, permit);
                                 return true;
                               }),
                permits.end());
  s.grant_timers.Set(grant, next);
  if (!permits.empty()) return SaveGrant(s, grant);

  if (grant.job_id != 0) {
    const auto key = s.keys.find(grant.key);
    key->second.grant = nullptr;
    if (Job* waiting = key->second.waiting) {
      Place(s, *waiting);
    } else {
      s.keys.erase(key);
    }
  }
  const uint64_t token = grant.id;
  s.records.Delete(Table::kGrants, NumberRow(token));
  EraseFromFront(s.grants, token);
}

void Detach(State& s, Grant& grant) {
  Worker& worker = *std::exchange(grant.worker, nullptr);
  EraseFromFront(worker.grants, grant.id);
  grant.released_at = s.now;
  Relist(s, worker);
}

v1::Ack AckOf(Ending ending, const std::string& error) {
  v1::Ack ack;
  ack.set_ending(ending);
  ack.set_error(error);
  return ack;
}

// Ends the attempt now. Its permits stay held until the work has really ended.
void Stop(State& s, Grant& grant, Ending reason, const std::string& error) {
  v1::Ack ack = AckOf(reason, error);
  EndAttempt(s, grant, ack);
  grant.stop_reason = reason;
  grant.stopped_at = s.now;
  s.grant_timers.Set(grant, s.now + kStuckAfter);
  SaveGrant(s, grant);
  SendStop(s, *grant.worker, grant.id, reason);
}

void Force(State& s, Grant& grant) {
  s.Note(Level::kWarn, "permits taken back by force", {{"job", grant.job_id}, {"token", grant.id}});
  if (grant.worker != nullptr) {
    grant.worker->strays.insert(grant.id);
    Detach(s, grant);
  }
  FreeRested(s, grant, /*linger=*/false);
}

}  // namespace

bool Dispatch(State& s) {
  Batcher batcher(s);
  size_t bytes = 0;
  for (size_t rows = 0; rows < kMaxScanRows && bytes < kMaxScanBytes; ++rows) {
    Job* job = s.stopping ? nullptr : s.scheduler.Next();
    if (job == nullptr) return true;
    if (job->ExpiresAt() <= s.now) {  // Its timer is behind many others.
      OnJobTimer(s, *job);
    } else {
      Worker& worker = *Scheduler::WorkerFor(*job);
      bytes += MakeGrant(s, *job, worker);
      batcher.OnGrant(worker, *job->lane->type);
    }
  }
  return false;
}

void Release(State& s, Grant& grant, v1::Ack& ack) {
  s.keys.prefetch(grant.key);
  if (grant.IsLive()) {
    EndAttempt(s, grant, ack);
  } else {
    ack.set_ending(grant.stop_reason);
  }
  Detach(s, grant);
  const Ending ending = ack.ending();
  FreeRested(s, grant,
             ending == Attempt::TIMED_OUT || ending == Attempt::CANCELLED ||
                 ending == Attempt::LOST || (ending == Attempt::HANDED_BACK && ack.interrupted()));
}

void Release(State& s, Grant& grant, Ending ending, const std::string& error) {
  v1::Ack ack = AckOf(ending, error);
  Release(s, grant, ack);
}

void SendStop(State& s, Worker& worker, uint64_t token, Ending reason) {
  if (worker.stream == 0) return;
  v1::Stop stop;
  stop.set_token(token);
  stop.set_reason(reason);
  OutgoingTo(s, worker).Add(stop);
}

void OnGrantTimer(State& s, Grant& grant) {
  if (grant.worker == nullptr) {
    FreeRested(s, grant, /*linger=*/true);
  } else if (grant.IsLive()) {
    Stop(s, grant, Attempt::TIMED_OUT,
         "timed out after " + FormatDuration(grant.timeout_at - grant.granted_at));
  } else {
    s.Note(Level::kWarn, "grant is stuck; stop its worker, or use `weir cancel --force`",
           {{"job", grant.job_id}, {"worker", grant.worker->name}});
  }
}

absl::Status RestoreGrant(State& s, uint64_t token, const store::GrantRecord& record) {
  Worker* worker = record.released_at() == 0 ? &RestoreWorker(s, record) : nullptr;
  Grant& grant = AddGrant(s, token, worker);
  for (int i = 0; i < record.claims_size(); ++i) {
    const store::Claim& claim = record.claims(i);
    WEIR_ASSIGN_OR_RETURN(Pool* const pool, s.pools.Find(claim.pool()));
    AddPermit(grant, s.pools.Use(*pool, claim.key()), claim.weight(),
              std::ranges::count(record.probes(), i) > 0);
  }
  grant.job_id = record.job_id();
  grant.upstream = record.upstream();
  grant.granted_at = TimeFromMicros(record.granted_at());
  grant.timeout_at = LoadDeadline(record.timeout_at());
  grant.stop_reason = record.stop_reason();
  grant.stopped_at = TimeFromMicros(record.stopped_at());
  grant.released_at = TimeFromMicros(record.released_at());
  if (grant.job_id != 0 && grant.IsLive()) {
    grant.job = FindJob(s, grant.job_id);
    WEIR_CHECK(grant.job != nullptr);
    Move(s, *grant.job, Stage::kRunning);
  }
  if (grant.job_id != 0) {
    grant.key = grant.IsLive() ? grant.job->key : LoadDigest(record.key_digest());
    s.keys[grant.key].grant = &grant;
  }
  // A job may have finished in time while the coordinator was down. Its worker gets a lease to say
  // so.
  const Time due = grant.IsLive() ? grant.timeout_at : grant.stopped_at + kStuckAfter;
  s.grant_timers.Set(grant, worker == nullptr ? s.now : std::max(due, s.now + s.Lease()));
  return absl::OkStatus();
}

void RebindGrants(State& s) {
  for (const auto& [token, grant] : s.grants) {
    const std::vector<Permit> permits(grant->permits.begin(), grant->permits.end());
    grant->permits.clear();
    for (const Permit& old : permits) {
      AddPermit(*grant, s.pools.Use(old.bucket->pool, old.bucket->key), old.weight, old.probe);
      FreePermit(s, old);
    }
  }
}

absl::StatusOr<v1::CancelResponse> Handle(State& s, const v1::CancelRequest& request) {
  if (Job* job = FindJob(s, request.id())) {
    if (job->stage == Stage::kRunning) {
      Stop(s, *s.keys.at(job->key).grant, Attempt::CANCELLED, "");
    } else {
      Finish(s, *job, {.state = v1::Job::CANCELLED});
    }
  }
  if (request.force() && request.id() != 0) {
    const auto held = std::ranges::find_if(
        s.grants, [&](const auto& entry) { return entry.second->job_id == request.id(); });
    if (held != s.grants.end()) Force(s, *held->second);
  }
  v1::CancelResponse response;
  WEIR_ASSIGN_OR_RETURN(*response.mutable_job(), Describe(s, request.id(), Detail::kResult));
  return response;
}

}  // namespace weir::core

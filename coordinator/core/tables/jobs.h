#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "coordinator/core/tables/blobs.h"
#include "coordinator/core/tables/digest.h"
#include "coordinator/core/tables/needs.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/core/tables/results.h"
#include "coordinator/core/tables/retention.h"
#include "coordinator/core/tables/sequences.h"
#include "coordinator/core/tables/signals.h"
#include "coordinator/core/tables/stored_spec.h"
#include "coordinator/core/tables/tenant_index.h"
#include "coordinator/core/tables/timers.h"

namespace weir::core {

// The part of an unfinished job that changes and is stored. To change it, change a copy and give
// that to Jobs.
struct Progress {
  bool operator==(const Progress&) const = default;

  Time StartAt() const { return std::max({not_before, quiet_at, cool_at}); }
  Time ReadyAt() const { return std::max(submitted_at, StartAt()); }
  // Of a job that is not running.
  Time ExpiresAt() const { return std::min(attempts == 0 ? expires_at : kNever, deadline_at); }
  // Whether Waits may have anything of it.
  bool InPipeline() const { return has_after || resumed; }

  Time submitted_at;
  Time not_before;  // Its delay, or its backoff.
  Time quiet_at;    // Its debounce.
  Time cool_at;     // Its cooldown.
  Time expires_at = kNever;
  Time deadline_at = kNever;
  int32_t priority = 0;
  // Attempts that have ended, and how many of them spent each budget.
  uint32_t attempts = 0;
  uint32_t failures = 0;
  uint32_t overloads = 0;
  uint16_t waits = 0;            // For children.
  uint16_t batch_cap = 0;        // Set once a batch that it was in has failed as a whole.
  bool remembered : 1 = false;   // Its key has a row in KeyRecords.
  bool own_timeout : 1 = false;  // Its JobSpec has one.
  bool redirected : 1 = false;   // It has a Redirect.
  bool has_after : 1 = false;
  bool resumed : 1 = false;        // It has saved a checkpoint, or waited for children.
  bool spawned : 1 = false;        // It was made as a child.
  bool on_demand : 1 = false;      // It lasts only while a job or a caller waits for it.
  bool by_tenant : 1 = false;      // Its key is its tenant's own.
  bool retried : 1 = false;        // By hand, at `submitted_at`.
  bool alone : 1 = false;          // It shared a process that died, so it gets a worker to itself.
  bool has_follow_up : 1 = false;  // A job may be waiting under its FollowUpKey.
  bool in_sequence : 1 = false;    // It has a place in one. Only a FAILED job keeps that.
  bool keyless : 1 = false;        // It was given a sequence and no key.
  bool skip_failed : 1 = false;
  bool reopens : 1 = false;  // It was retried by hand, and its last wait opens with its turn.
};

// A job that was submitted with the key of its own sender has this key until that has finished, so
// that the sender can still be retried or wait for children.
inline Digest FollowUpKey(uint64_t sender) { return {1, sender}; }
// That sender, or 0 for any other key.
inline uint64_t JobFollowedUnder(const Digest& key) { return key[0] == 1 ? key[1] : 0; }

// An unfinished job. Its payload is only on the disk, so that a long backlog fits in memory.
class Job {
 public:
  Job(uint64_t id, const Digest& key, Handle<Needs> needs, const Progress& progress)
      : timer(id), needs_(std::move(needs)), key_(key), progress_(progress) {}

  uint64_t id() const { return timer.id(); }
  const Digest& key() const { return key_; }
  Needs& needs() const { return *needs_; }
  Type& type() const { return *needs_->type(); }
  const Progress& progress() const { return progress_; }
  Stage stage() const { return stage_; }
  bool IsRunning() const { return stage_ == Stage::kRunning; }
  v1::Job::State State() const;
  // Returns whether that has changed since the last call.
  bool NoteState() { return std::exchange(noted_state_, State()) != State(); }
  // False if its JobSpec is known to have no `max_attempts`, which saves reading that.
  bool may_have_own_attempts() const { return may_have_own_attempts_; }

  Timer timer;  // For its start, its expiry or its deadline.

 private:
  friend class Jobs;

  Handle<Needs> needs_;
  Digest key_;
  [[no_unique_address]] Progress progress_;
  Stage stage_ : 7 = Stage::kUnplaced;
  bool may_have_own_attempts_ : 1 = true;
  uint8_t noted_state_ = v1::Job::STATE_UNSPECIFIED;
};

// Where a job's attempt is to go on.
struct Redirect {
  v1::Redirect to;
  Duration time_left{};  // Of its timeout.
};

// How a job ends.
struct Verdict {
  v1::Job::State state;
  std::string result;
  uint64_t superseded_by = 0;
  v1::Blob* result_blob = nullptr;
  std::string_view revision;  // That of the worker which ended it.
  bool stored = true;         // False for a job that is deleted at once.
};

struct FinishedJob {
  v1::Job::State state() const { return record.state(); }

  Progress progress;
  Time finished_at;
  store::JobRecord record;  // Results::Of gives its result.
};

// What a job that finished in `state` is listed as.
Retention::Kind KindOfJob(v1::Job::State state);

// Every job that has not been swept. Each has a spec, and is either unfinished, in memory and on
// the disk alike, or finished, on the disk alone and listed for retention. A job's stage is not
// stored: it follows from the time, its key and its grant.
class Jobs {
 public:
  using Attempts = google::protobuf::RepeatedPtrField<v1::Attempt>;

  Jobs(Records& records, Retention& retention, TenantIndex& index, Blobs& blobs, Signals& signals,
       const Time& now)
      : specs(records),
        results(records),
        sequences(records),
        records_(records),
        retention_(retention),
        index_(index),
        blobs_(blobs),
        signals_(signals),
        now_(now) {}

  // Leaves every job unplaced. `resolve` is given a job's id and the bytes of its Needs.
  absl::Status Load(
      absl::FunctionRef<absl::StatusOr<Handle<Needs>>(uint64_t, const std::string&)> resolve);

  // The job is unplaced. It has a spot if it is `in_sequence`.
  Job& Add(uint64_t id, const Digest& key, Handle<Needs> needs, const Progress& progress,
           const StoredSpec& spec, const Spot& spot = {});
  // Makes way for a finished job to be added again under its own id, and counts that as a retry.
  void DropVerdict(uint64_t id);
  // Starts a job afresh with another spec, and without its errors or its redirect.
  void Replace(Job& job, Handle<Needs> needs, const Progress& progress, const StoredSpec& spec);
  void Update(Job& job, const Progress& progress);
  // The job must be unplaced.
  void SetKey(Job& job, const Digest& key, bool by_tenant);
  // They must be of the same type and tenant.
  void SetNeeds(Job& job, Handle<Needs> needs);
  // Only for SetStage in jobs/place.h, which also sees to the job's ticket.
  void RecordStage(Job& job, Stage stage);
  // Keeps the last kMaxErrorsKept.
  void AddError(const Job& job, v1::Attempt attempt);
  void AddLog(const Job& job, const v1::JobLog& log);
  void SetReplaced(uint64_t id, uint64_t by);  // Of a finished job.
  // It lasts until the job's progress stops being `redirected`.
  void SetRedirect(Job& job, const Redirect& redirect);
  // Destroys the job, which must be unplaced. Its record lasts until any job next changes.
  const store::JobRecord& Finish(Job& job, const Progress& progress, Verdict verdict);
  // Of a job that has just been cancelled.
  void SetCancelledBy(uint64_t id, const std::string& name);
  // Takes a FAILED job out of its sequence, and leaves it in `state`, which may be CANCELLED.
  void GiveUpPlace(uint64_t id, const std::string& type, v1::Job::State state);
  // Deletes a listed job, unless it has been retried since it was listed, or holds up a sequence.
  void Sweep(uint64_t id, Retention::Kind kind, Duration lifetime);
  // Deletes a finished job now.
  void Delete(uint64_t id, v1::Job::State state) { Remove(id, KindOfJob(state), /*by_hand=*/true); }

  // A submission has been answered with this job. That is not stored.
  void NoteResubmitted(const Job& job) { resubmitted_at_[job.id()] = now_; }
  bool WasSubmittedAfter(const Job& job, Time time) const;

  // Unfinished jobs. Null if there is none.
  Job* Find(uint64_t id) const;
  size_t size() const { return jobs_.size(); }
  // By id.
  const absl::btree_map<uint64_t, std::unique_ptr<Job>>& all() const { return jobs_; }

  // Finished or not.
  bool Exists(uint64_t id) const { return specs.Has(id); }
  // Quicker than Finished, and false only if the job has not finished in that state.
  bool MayHaveEndedAs(uint64_t id, v1::Job::State state) const;
  // These read the disk.
  std::optional<FinishedJob> Finished(uint64_t id) const;
  store::History HistoryOf(uint64_t id) const;
  std::optional<Redirect> RedirectOf(uint64_t id) const;
  // The ids of all jobs, or of at least those that finished in `state`, newest first.
  void VisitStoredBelow(uint64_t id, std::optional<v1::Job::State> state,
                        absl::FunctionRef<bool(uint64_t)> visit) const;
  // Whether the next commit would leave the job on the disk as it is in memory.
  bool IsStored(const Job& job) const;

  Timers<Job> timers;
  Specs specs;
  Results results;
  Sequences sequences;

 private:
  void Save(const Job& job);
  void DropRedirect(uint64_t id);
  void StoreFinished(uint64_t id, const std::string& type, const store::JobRecord& record);
  void DropPlaceOfFailed(uint64_t id);
  void Remove(uint64_t id, Retention::Kind kind, bool by_hand);

  Records& records_;
  Retention& retention_;
  TenantIndex& index_;
  Blobs& blobs_;
  Signals& signals_;
  const Time& now_;
  absl::btree_map<uint64_t, std::unique_ptr<Job>> jobs_;
  absl::btree_map<uint64_t, Time> resubmitted_at_;
  store::JobRecord record_;  // Used for every write, so that its strings are allocated once.
};

}  // namespace weir::core

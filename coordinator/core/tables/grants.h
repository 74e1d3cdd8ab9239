#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "common/limits.h"
#include "common/resources.h"
#include "coordinator/core/tables/jobs.h"
#include "coordinator/core/tables/workers.h"

namespace weir::core {

using Ending = v1::Attempt::Ending;

// A grant goes through these in order, and may skip the last two.
enum class GrantState : uint8_t {
  kRunning,
  kStopping,   // The coordinator has ended its attempts, but the work may still go on.
  kLingering,  // Its worker has let go, and a pool's `linger` keeps some permits.
};

// A job that a grant is for. The grant holds the key to its own end, which may be after the job's.
struct Covered {
  uint64_t job_id = 0;
  Digest key{};
  bool dropped = false;  // Its attempt has ended, while the rest of its batch runs on.
};

// A permit as it is stored. The scheduler has the permits themselves, under the grant's token.
struct HeldClaim {
  std::string_view pool;
  std::string_view key;
  uint32_t weight = 0;
  bool probe = false;
};

// What is settled when a grant is made.
struct GrantTerms {
  absl::InlinedVector<Covered, 1> jobs;  // None for a holder.
  uint32_t upstream = 0;                 // The place of the permit that overloads count against.
  Time granted_at;
  Time timeout_at = kNever;
  bool alone = false;    // Its worker gets no other grant.
  bool loading = false;  // Its worker lacks some of its resources, and `timeout_at` is for that.
  bool loaded = false;   // It has been loading.
  Time timed_from;       // When its timeout began.
  std::shared_ptr<const Resources> resources;  // Null if it has none.
  bool mixed = false;                          // Its jobs are of more than one tenant.
  // Each job's weight of each permit, job by job. Empty if those are the permits' own.
  std::vector<uint32_t> weights;
};

// What a running grant's worker has stored with Workers.Save.
struct Saves {
  uint32_t last = 0;  // Its number.
  // Staged.
  uint32_t children = 0;
  uint32_t parts = 0;
  uint32_t bytes = 0;
};

// Permission to work: it holds permits, a slot of its worker, and the keys of the jobs it covers.
class Grant {
 public:
  Grant(uint64_t token, Worker* worker, GrantTerms terms)
      : timer(token), worker_(worker), terms_(std::move(terms)) {}

  uint64_t token() const { return timer.id(); }
  GrantState state() const { return state_; }
  bool IsRunning() const { return state_ == GrantState::kRunning; }
  bool IsStuck(Time now) const {
    return state_ == GrantState::kStopping && now >= stopped_at_ + kStuckAfter;
  }

  // Null while it lingers.
  Worker* worker() const { return worker_; }
  const GrantTerms& terms() const { return terms_; }
  std::span<const Covered> jobs() const { return terms_.jobs; }
  bool IsBatch() const { return terms_.jobs.size() > 1; }
  const Covered& Covering(const Digest& key) const {
    return *std::ranges::find(terms_.jobs, key, &Covered::key);
  }
  // What stands for the grant where only one id can be shown: 0 for a holder.
  uint64_t FirstJobId() const { return terms_.jobs.empty() ? 0 : terms_.jobs[0].job_id; }

  const Saves& saves() const { return saves_; }
  Ending stop_reason() const { return stop_reason_; }
  Time stopped_at() const { return stopped_at_; }
  Time released_at() const { return released_at_; }

  Timer timer;  // For its timeout, for its becoming stuck, or for the end of a linger.

 private:
  friend class Grants;

  Worker* worker_;
  GrantTerms terms_;
  Saves saves_;
  GrantState state_ = GrantState::kRunning;
  Ending stop_reason_ = v1::Attempt::ENDING_UNSPECIFIED;
  Time stopped_at_;
  Time released_at_;
};

// Every grant that still holds anything, and which worker has which. Each is stored as it is here,
// so a restart knows every permit that is in use. A running grant's jobs are unfinished,
// unless they have been dropped, and at least one has not.
class Grants {
 public:
  Grants(Records& records, const Time& now) : records_(records), now_(now) {}

  // Also adds the grants' workers. `restore` is told of each grant and its claims.
  absl::Status Load(const Jobs& jobs, Workers& workers,
                    absl::FunctionRef<absl::Status(Grant&, std::span<const HeldClaim>)> restore);

  Grant& Add(uint64_t token, Worker& worker, GrantTerms terms, std::span<const HeldClaim> claims);
  void Drop(Grant& grant, const Digest& key);
  void SetKey(Grant& grant, const Digest& old, const Digest& key);
  void SetClaims(const Grant& grant, std::span<const HeldClaim> claims);
  // Also sets its timer.
  void SetLoading(Grant& grant, bool loading, Time timeout_at);
  void RecordSave(Grant& grant, const Saves& saves);
  void Stop(Grant& grant, Ending reason);
  // Takes the grant from its worker, if it still has one. `claims` are those that it keeps.
  void Linger(Grant& grant, std::span<const HeldClaim> claims);
  void Remove(Grant& grant);

  // Each returns null if there is none.
  Grant* Find(uint64_t token) const;
  // One that still holds something for a job whose attempt has ended.
  Grant* LeftBy(uint64_t job_id) const;
  // Whether there is such a grant, or a batch that goes on without wanting the job's outcome.
  bool IsStopping(uint64_t job_id) const;

  const absl::btree_set<uint64_t>& TokensOf(const Worker& worker) const;
  // Longest stuck first, for as long as `visit` returns true.
  void VisitStuck(absl::FunctionRef<bool(const Grant&)> visit) const;
  // By token.
  const absl::btree_map<uint64_t, std::unique_ptr<Grant>>& all() const { return grants_; }

  Timers<Grant> timers;

 private:
  Grant& Insert(uint64_t token, Worker* worker, GrantTerms terms);
  void SetState(Grant& grant, GrantState state);
  void WriteJobs(const Grant& grant);
  void Unlist(const Grant& grant);
  void TakeFromWorker(Grant& grant);
  store::GrantRecord Read(const Grant& grant) const;
  store::GrantRecord ReadEnded(const Grant& grant) const;

  Records& records_;
  const Time& now_;
  absl::btree_map<uint64_t, std::unique_ptr<Grant>> grants_;
  absl::node_hash_map<const Worker*, absl::btree_set<uint64_t>> by_worker_;
  std::set<std::pair<uint64_t, uint64_t>> ended_;    // Job and token, unless it is running.
  std::set<std::pair<uint64_t, uint64_t>> dropped_;  // Job and token.
  std::set<std::pair<Time, uint64_t>> stopping_;     // Since when, and token.
  store::GrantRecord record_;  // Used for every new grant, so that its strings are allocated once.
};

}  // namespace weir::core

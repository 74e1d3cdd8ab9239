// What the core keeps in memory. Payloads, results and finished jobs are only on the disk.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/inlined_vector.h"
#include "common/limits.h"
#include "common/settings.h"
#include "coordinator/core/activity.h"
#include "coordinator/core/bucket.h"
#include "coordinator/core/commands.h"
#include "coordinator/core/histogram.h"
#include "coordinator/core/node.h"

namespace weir::core {

struct Grant;
struct Worker;
using Ending = v1::Attempt::Ending;

// Where an unfinished job is. Users see both kBehindKey and kInLane as QUEUED.
enum class Stage : uint8_t { kNowhere, kScheduled, kBehindKey, kInLane, kRunning };

// A worker is given about this much work before the next has its turn. Sending quick jobs one to a
// worker would cost far more than running them.
inline constexpr Duration kWorkInABatch = std::chrono::milliseconds(1);
// What is assumed of work that no worker has timed: that it is too slow to batch.
inline constexpr Duration kUntimedWork = 2 * kWorkInABatch;

struct Type : Gate {
  // Permit holders queue as jobs of a type with no name.
  bool IsHolders() const { return name.empty(); }
  uint64_t& count(Stage stage) { return by_stage[static_cast<size_t>(stage)]; }
  uint64_t count(Stage stage) const { return by_stage[static_cast<size_t>(stage)]; }
  uint64_t Queued() const { return count(Stage::kBehindKey) + count(Stage::kInLane); }
  uint64_t Unfinished() const {
    return count(Stage::kScheduled) + Queued() + count(Stage::kRunning);
  }

  std::string name;
  TypeSettings settings;
  std::string key_rules;
  bool paused = false;
  size_t users = 0;  // Lanes and workers.
  // Whether any of its keys may have a KeyRecord, once that has been looked up.
  std::optional<bool> remembers;

  // Connected workers that are not draining, and those with room: the most free slots come first.
  uint32_t workers = 0;
  absl::btree_map<std::pair<int64_t, uint64_t>, Worker*> free_workers;

  // How long its work has lately taken, as workers report it.
  std::chrono::duration<double> usual_work = kUntimedWork;

  std::array<uint64_t, 5> by_stage{};
  std::array<uint64_t, v1::Answer::Outcome_ARRAYSIZE> submissions{};
  std::array<uint64_t, v1::Job::State_ARRAYSIZE> finished{};
  Activity activity;
  Histogram wait_times;
  Histogram run_times;
};

struct Claim {
  Bucket* bucket = nullptr;
  uint32_t weight = 0;
};

// The jobs that need the same things.
struct Lane {
  std::string needs;  // A serialized Needs.
  Type* type = nullptr;
  std::string tenant;
  absl::InlinedVector<Claim, 2> claims;
  size_t upstream = 0;  // The claim that overloads count against.
  size_t users = 0;
  size_t behind_key = 0;
  std::string needless_key;  // A pool that is claimed with a key but is not `per_key`.

  // Kept by the scheduler.
  Node queue;
  uint64_t passed_at = 0;
};

// An unfinished job.
struct Job {
  Time StartAt() const { return std::max({not_before, quiet_at, cool_at}); }
  Time ReadyAt() const { return std::max(submitted_at, StartAt()); }
  Time ExpiresAt() const { return attempts == 0 ? expires_at : kNever; }

  uint64_t id = 0;
  Lane* lane = nullptr;
  Digest key{};
  Time submitted_at;
  Time not_before;  // Its delay, or its backoff.
  Time quiet_at;    // Its debounce.
  Time cool_at;     // Its cooldown.
  Time expires_at = kNever;
  Time due = kNever;
  int32_t priority = 0;
  // Attempts that have ended, and how many of them spent each budget.
  uint32_t attempts = 0;
  uint32_t failures = 0;
  uint32_t overloads = 0;
  Stage stage = Stage::kNowhere;
  bool remembered = false;   // Its key has a KeyRecord.
  bool own_timeout = false;  // Its JobSpec has one.
};

// A holder's place in the queue. It is never stored.
struct Request : Job {
  Worker* holder = nullptr;
};

// A key that is in use.
struct Key {
  Grant* grant = nullptr;
  Job* waiting = nullptr;
};

struct Permit : Claim {
  bool probe = false;
  uint64_t level = 0;  // The bucket's usage just after the grant.
};

// A grant is live until its attempt ends. If the coordinator ended it, it is then stopping until
// its worker lets go. After that it may linger.
struct Grant {
  bool IsLive() const {
    return worker != nullptr && stop_reason == v1::Attempt::ENDING_UNSPECIFIED;
  }
  bool IsStuck(Time now) const {
    return worker != nullptr && !IsLive() && now >= stopped_at + kStuckAfter;
  }

  uint64_t id = 0;      // The token.
  uint64_t job_id = 0;  // 0 for a holder.
  Job* job = nullptr;   // While live.
  Worker* worker = nullptr;
  Digest key{};
  absl::InlinedVector<Permit, 2> permits;
  size_t upstream = 0;
  Time granted_at;
  Time timeout_at = kNever;
  Ending stop_reason = v1::Attempt::ENDING_UNSPECIFIED;
  Time stopped_at;
  Time released_at;
  Time due = kNever;
};

// A worker or a holder, for as long as it has a stream or a grant.
struct Worker {
  uint64_t id = 0;
  std::string instance;
  std::string name;
  std::vector<Type*> types;
  uint32_t slots = 0;
  std::unique_ptr<Request> request;

  CallId stream = 0;
  uint64_t stream_number = 0;
  bool heard = false;  // This stream has sent a heartbeat.
  bool draining = false;
  Time due = kNever;     // The end of its lease.
  Duration relies_on{};  // The longest lease that it may be counting on.

  absl::btree_map<uint64_t, Grant*> grants;
  // Tokens that it holds but that hold no permits. They still fill slots.
  absl::btree_set<uint64_t> strays;

  // How its types list it.
  bool serving = false;
  int64_t free_slots = 0;

  // The place among the next commit's messages of what it will be told.
  std::optional<size_t> outgoing;
};

}  // namespace weir::core

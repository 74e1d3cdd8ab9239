#pragma once

#include <array>
#include <map>
#include <memory>
#include <numeric>
#include <string>

#include "absl/status/statusor.h"
#include "common/settings.h"
#include "coordinator/core/tables/activity.h"
#include "coordinator/core/tables/handle.h"
#include "coordinator/core/tables/histogram.h"
#include "coordinator/core/tables/overrides.h"
#include "weir/v1/jobs.pb.h"

namespace weir::core {

// Where an unfinished job is. Users see those from kBehindKey to kReady as QUEUED. Place, in
// jobs/place.h, chooses it; report/explain.cc puts it into words; invariants.cc has its rules.
enum class Stage : uint8_t {
  kUnplaced,   // Only within one command, while the job changes.
  kInLine,     // It waits for its turn in a sequence.
  kWaiting,    // It waits for other jobs, or sleeps.
  kScheduled,  // It waits for a time.
  kBehindKey,  // It waits for the grant that holds its key.
  kGathering,  // It waits a moment for others to share a batch with.
  kReady,      // It has a ticket, and waits for permits and a slot.
  kRunning,    // It is the last.
};
inline constexpr size_t kStages = static_cast<size_t>(Stage::kRunning) + 1;

// How many jobs are at each stage.
class StageCounts {
 public:
  uint64_t Count(Stage stage) const { return by_stage_[static_cast<size_t>(stage)]; }
  uint64_t Queued() const {
    return Count(Stage::kBehindKey) + Count(Stage::kGathering) + Count(Stage::kReady);
  }
  uint64_t Waiting() const { return Count(Stage::kInLine) + Count(Stage::kWaiting); }
  uint64_t Unfinished() const { return std::reduce(by_stage_.begin(), by_stage_.end()); }

  uint64_t waiting_for_signal = 0;  // Of those at kWaiting.

 private:
  friend class Jobs;

  void Move(Stage from, Stage to) {
    if (from != Stage::kUnplaced) --by_stage_[static_cast<size_t>(from)];
    if (to != Stage::kUnplaced) ++by_stage_[static_cast<size_t>(to)];
  }

  std::array<uint64_t, kStages> by_stage_{};
};

// How many have come and gone since the coordinator started, by Answer.Outcome and by Job.State.
struct Turnover {
  std::array<uint64_t, v1::Answer::Outcome_ARRAYSIZE> submissions{};
  std::array<uint64_t, v1::Job::State_ARRAYSIZE> finished{};
};

// What a type's jobs have done since the coordinator started. No decision depends on it.
struct Tally : Turnover {
  Activity activity;
  Histogram wait_times;
  Histogram run_times;
  uint64_t batches = 0;
  uint64_t batched_jobs = 0;
  uint64_t batchable_grants = 0;
  double batch_fill = 0;  // The sum of theirs, each from 0 to 1.
  uint64_t early_grants = 0;
  uint64_t alone_grants = 0;
  uint64_t claims_added = 0;
  uint64_t deleted = 0;
  uint64_t output_chunks = 0;
  uint64_t output_bytes = 0;
  uint64_t signals = 0;
};

class Type : public Counted, public StageCounts {
 public:
  const std::string& name() const { return name_; }
  const TypeSettings& settings() const { return settings_; }
  bool paused() const { return paused_; }

  // It stays for the sake of its tally, until its place is needed.
  void OnUnused() {}

  Tally tally;
  uint64_t sharing = 0;           // Running jobs, less one for each slot that they fill.
  uint64_t with_shared_keys = 0;  // Unfinished jobs that have a tenant, but not its own key.

 private:
  friend class Types;

  std::string name_;
  TypeSettings settings_;
  bool paused_ = false;
};

// The job types that are declared, paused, or have had a job or a worker. There are never more than
// kMaxTypes beside the declared ones, and nothing that only reads adds one.
class Types {
 public:
  void Configure(ConfigPtr config, const Overrides::Names& paused);

  // Adds the type if need be. To make room it drops undeclared types that are not in use.
  absl::StatusOr<Handle<Type>> Use(const std::string& name);

  // In order of name.
  const std::map<std::string, std::unique_ptr<Type>>& all() const { return types_; }

 private:
  Type& Add(const std::string& name);

  ConfigPtr config_;
  std::map<std::string, std::unique_ptr<Type>> types_;
};

}  // namespace weir::core

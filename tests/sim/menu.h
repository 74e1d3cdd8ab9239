// The configs, jobs and permits that a run draws from.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "coordinator/core/tables/caller.h"
#include "tests/sim/world.h"
#include "weir/v1/admin.pb.h"
#include "weir/v1/config.pb.h"
#include "weir/v1/workers.pb.h"

namespace weir::sim {

// Each is named after its `on_duplicate`.
inline constexpr std::array kTypes = {"join", "replace", "allow"};
// Only types claim "host", which has keys under some configs. "keyed" always has them, and
// in some runs "own" has one for each tenant.
inline constexpr std::array kPools = {"shared", "host", "own", "keyed"};

// Only in runs with teams. Each tenant has a confined key of its own name.
inline constexpr const char* kReportType = "report";
inline constexpr std::array kTenants = {"own", "other"};
core::Caller CallerFor(const std::string& tenant);

// Only in runs with deploys.
inline constexpr std::array kRevisions = {"", "a", "b", "c"};
v1::Blob BlobNamed(const std::string& id);

inline constexpr std::array kSchedules = {"all", "once", "skip"};  // Named after their `missed`.
inline constexpr Duration kTickEvery = 5s;
// No breaker or retry-after holds a pool for longer.
inline constexpr Duration kLongestHold = 3s;

// Only in runs with resources. Jobs give this one different sizes.
inline constexpr std::string_view kDisputed = "c";
inline constexpr std::array<uint32_t, 2> kDisputedSizes = {4, 6};
inline constexpr uint32_t kAmpleCapacity = 64;  // For any job.
inline constexpr Duration kLongestLoad = 1s;    // Of one that does not hang.

// Each seed favours some features and leaves others out, which reaches states that an even mix of
// all of them would not.
class Menu {
 public:
  // With `pipelines` it also has waits, deadlines and schedules.
  Menu(World& world, bool pipelines);

  bool pipelines() const { return pipelines_; }
  // A third of the other runs have long queues of quick jobs, whose grants may leave early.
  bool quick() const { return quick_; }
  // Half of those runs have confined keys, tenants' limits, `on_failure` and a Watch.
  bool teams() const { return teams_; }
  // Half of the runs with pipelines have revisions, fresh jobs, blobs and deletions.
  bool deploys() const { return deploys_; }
  // A sixth of all runs have three replicas.
  bool cluster() const { return cluster_; }
  // Half of all runs, but a quarter of those with quick jobs.
  bool resources() const { return resources_; }
  // Those with pipelines, and half of those that have neither pipelines nor quick jobs.
  bool batches() const { return batches_; }
  // Each of these is in a third of the runs with pipelines. The last two are also in a third of
  // those with quick jobs.
  bool signals() const { return signals_; }
  bool output() const { return output_; }
  bool sequences() const { return sequences_; }
  // Mostly with a confined key, if there are any.
  core::Caller NewCaller();

  // All of a run's configs agree on `linger`, on retention, and on how tenants are kept apart.
  std::shared_ptr<const v1::Config> NewConfig();
  v1::JobSpec NewJob();
  v1::PermitSpec NewPermit();
  // For a whole pool, or for one key.
  v1::SetPoolRequest NewPoolSetting();
  uint32_t NewCapacity();
  // Its payload ends with a tag that no other has.
  v1::JobSpec NewChild(uint64_t token, int position);
  v1::ScheduleConfig NewSchedule(const std::string& name);

 private:
  void FillPool(size_t index, v1::PoolConfig& pool);
  void FillType(const std::string& name, bool hosts, v1::TypeConfig& type);
  void FillBatch(v1::TypeConfig::Batch& batch);
  void FillResources(v1::TypeConfig& type);
  void AddResources(v1::JobSpec& job);
  void AddTeams(v1::Config& config);
  void MakeQuick(v1::Config& config);
  void AddSequence(v1::JobSpec& job);
  v1::JobSpec NewQuickJob();
  bool Sometimes() { return world_.OneIn(odds_); }

  World& world_;
  const bool pipelines_;
  const bool quick_ = !pipelines_ && world_.OneIn(3);
  const bool cluster_ = world_.OneIn(6);
  const bool resources_ = world_.OneIn(quick_ ? 4 : 2);
  const bool batches_ = pipelines_ || (!quick_ && world_.OneIn(2));
  // Then jobs mostly wait for workers, and are alike enough to fill batches.
  const bool few_claims_ = (resources_ || batches_) && !quick_ && world_.OneIn(2);
  uint64_t payloads_ = 0;
  const bool teams_ = pipelines_ && world_.OneIn(2);
  const bool deploys_ = pipelines_ && world_.OneIn(2);
  const bool signals_ = pipelines_ && world_.OneIn(3);
  const bool output_ = (pipelines_ || quick_) && world_.OneIn(3);
  const bool sequences_ = (pipelines_ || quick_) && world_.OneIn(3);
  const bool by_tenant_ = teams_ && !world_.OneIn(3);
  const uint32_t most_of_tenant_ = teams_ ? 3 + world_.Below(20) : 0;
  const bool per_tenant_ = world_.OneIn(2);
  const uint32_t odds_;
  const uint32_t keys_;
  const bool breakers_;
  const Duration retention_;
  std::array<Duration, kPools.size()> lingers_{};
};

}  // namespace weir::sim

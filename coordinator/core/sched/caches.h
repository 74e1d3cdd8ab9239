#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>

#include "absl/container/node_hash_map.h"
#include "coordinator/core/sched/offers.h"

namespace weir::core {

// The loads of all resources of one name, whatever their keys.
struct LoadCounts {
  uint64_t loads = 0;
  uint64_t failures = 0;
  Duration time{};
  Duration last_time{};
};

// What workers have loaded, and so which ResourceSlots each is in. It does the swaps that Swaps
// decides on. Nothing here is stored: workers say what they have when they connect.
class Caches {
 public:
  Caches(Slots& slots, const Time& now) : slots_(slots), now_(now) {}

  const Time& now() const { return now_; }
  Handle<ResourceSlots> Use(TypeSlots& type, const Resources& resources);

  // What follows ignores a worker that is not connected. It must have left Slots to disconnect.
  void Connect(uint64_t worker, uint32_t capacity, bool reports);
  void Disconnect(uint64_t worker);
  // Null if it is not connected.
  WorkerCache* Find(uint64_t worker);
  const WorkerCache* Find(uint64_t worker) const;

  // A grant begins, which ends any swap.
  void Take(uint64_t id, const Resources& resources, int32_t priority,
            std::optional<Duration> swap_after);
  // For a grant from before it connected.
  void Restore(uint64_t id, const Resources& resources);
  void Release(uint64_t id, const Resources& resources, bool succeeded);
  // Call OnLoad first, for each load that the report tells of.
  void OnLoad(uint64_t id, const std::string& name, Duration took);
  void Report(uint64_t id, const Resources& loaded);
  void OnFailure(uint64_t id, const std::string& name, std::string error);

  // Whether the worker could have them once its running jobs have ended.
  bool CanLoad(const Offer& offer, const ResourceSlots& needed) const;
  // Whether a job that needs them could start in a free slot. The offer must be in `needed`.
  bool IsOpenTo(const Offer& offer, const ResourceSlots& needed) const;
  // Whether tickets of any type wait for what the worker has loaded.
  bool HasWarmJobs(uint64_t worker) const;
  // Whether some worker has the capacity for them, and has not failed to load them.
  static bool MayYetBeLoaded(const ResourceSlots& needed, bool waits);
  // What the worker would take to load those that it lacks, as far as reports tell.
  Duration TimeToLoad(const Cache& cache, const Resources& resources) const;
  // By NAME. At most kMaxLoaded.
  const std::map<std::string, LoadCounts>& load_counts() const { return load_counts_; }

  void BeginSwap(const Offer& offer, ResourceSlots& to, int32_t priority);
  // Calls off the swaps of workers that have a free slot and room. Returns whether there were any.
  bool CallOffReadySwaps();
  size_t swaps_under_way() const { return swapping_.size(); }

  // Has the scheduler look again by then.
  void WakeAt(Time time) { wake_at_ = std::min(wake_at_, time); }
  Time NextDeadline() const { return std::min(wake_at_, bars_.Next()); }

 private:
  friend class ResourceSlots;
  friend class Slots;

  void Join(Offer& offer);
  void Leave(uint64_t worker);
  void Advance();

  void CallOffSwap(uint64_t id);
  void SetSwap(WorkerCache& worker, ResourceSlots* to);
  void AddWarm(Offer& offer, const std::string& name);
  void DropWarm(Offer& offer, bool all);
  void Relist(WorkerCache& worker, std::span<const Resource> added = {});
  LoadCounts* CountsOf(const std::string& name);

  Slots& slots_;
  const Time& now_;
  // Each under the name of every one of its resources, and its id.
  std::map<std::tuple<const TypeSlots*, std::string, uint64_t>, ResourceSlots*> by_name_;
  std::map<std::pair<const TypeSlots*, Resources>, std::unique_ptr<ResourceSlots>> all_;
  absl::node_hash_map<uint64_t, WorkerCache> workers_;
  std::set<uint64_t> swapping_;
  std::map<std::string, LoadCounts> load_counts_;
  Timers<WorkerCache> bars_;
  Time wake_at_ = kNever;
  uint64_t last_id_ = 0;
};

}  // namespace weir::core

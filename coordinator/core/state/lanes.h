#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/core/sched/batch_group.h"
#include "coordinator/core/sched/lane.h"
#include "coordinator/core/sched/pools.h"
#include "coordinator/core/tables/memory.h"
#include "coordinator/core/tables/needs.h"
#include "coordinator/core/tables/revisions.h"
#include "coordinator/core/tables/sharded_map.h"

namespace weir::core {

// Joins the tables to the scheduler: it makes every Needs, and gives each the lane that it comes to
// under the current config. Both last as long as any job or request has a handle to them.
//
// A new config that changes claims, or a change of revisions, makes all lanes *outdated*. Nothing
// is granted from such a lane, and its jobs are moved to new ones in steps.
class Lanes {
 public:
  Lanes(const ConfigPtr& config, Types& types, Tenants& tenants, Pools& pools, Slots& slots,
        const Revisions& revisions, Budget& budget, Memory& memory)
      : config_(config),
        types_(types),
        tenants_(tenants),
        pools_(pools),
        slots_(slots),
        revisions_(revisions),
        budget_(budget),
        memory_(memory) {}

  // `bytes` is a serialized store::Needs. Fails with ABORTED if the type's `pool_keys` have changed
  // since it was made.
  absl::StatusOr<Handle<Needs>> Use(const std::string& bytes, AttemptKind attempt_kind);
  // Like Use, for something new: also refuses claims that could not be granted as they are written.
  absl::StatusOr<Handle<Needs>> Admit(const std::string& bytes);

  static Lane& LaneOf(Needs& needs);
  // Null if its jobs go one at a time.
  static BatchGroup* BatchGroupOf(const Needs& needs);
  // The revision that its jobs ask for, or empty.
  static const std::string& AskedRevision(const Needs& needs);
  // The revision whose results will do for a job that asks for this one.
  std::string WantedRevision(const std::string& type, const std::string& tenant,
                             const std::string& asked) const;
  // The place among the lane's claims of the one that overloads count against.
  static uint32_t UpstreamOf(const Needs& needs);
  // Whether any job or request names the pool in its own claims, rather than by its type.
  bool IsNamed(const std::string& pool) const { return named_.contains(pool); }

  void MarkAllOutdated();
  bool IsOutdated(const Needs& needs) const;
  // While jobs are being moved: the id up to which that is done.
  std::optional<uint64_t> moved_up_to;

 private:
  class Entry;
  class Group;
  // The generation; the workers, resources and buckets; the demand; the revision; the tenant.
  using GroupKey = std::tuple<uint32_t, std::vector<const void*>, AttemptKind, bool, std::string,
                              std::optional<std::string>>;

  Handle<Group> UseGroup(const Entry& entry);
  void CountNamed(const store::Needs& needs, int change);
  Revisions::Fleet FleetOf(const std::string& type, const std::string& tenant) const;

  const ConfigPtr& config_;
  Types& types_;
  Tenants& tenants_;
  Pools& pools_;
  Slots& slots_;
  const Revisions& revisions_;
  Budget& budget_;
  Memory& memory_;
  // The newest for each AttemptKind and Needs.
  std::array<ShardedMap<std::string_view, Entry*>, 3> entries_;
  std::map<GroupKey, Group*> groups_;
  std::map<std::string, size_t> named_;
  uint32_t generation_ = 0;
};

}  // namespace weir::core

#pragma once

#include <functional>
#include <list>
#include <random>

#include "coordinator/core/sched/permits.h"
#include "coordinator/core/sched/pools.h"
#include "coordinator/core/sched/scheduler.h"
#include "coordinator/core/state/lanes.h"
#include "coordinator/core/state/output.h"
#include "coordinator/core/tables/audit_log.h"
#include "coordinator/core/tables/blobs.h"
#include "coordinator/core/tables/candidates.h"
#include "coordinator/core/tables/deletions.h"
#include "coordinator/core/tables/grants.h"
#include "coordinator/core/tables/guests.h"
#include "coordinator/core/tables/jobs.h"
#include "coordinator/core/tables/key_records.h"
#include "coordinator/core/tables/keys.h"
#include "coordinator/core/tables/live_logs.h"
#include "coordinator/core/tables/memory.h"
#include "coordinator/core/tables/migration.h"
#include "coordinator/core/tables/outputs.h"
#include "coordinator/core/tables/overrides.h"
#include "coordinator/core/tables/readers.h"
#include "coordinator/core/tables/recent_changes.h"
#include "coordinator/core/tables/requests.h"
#include "coordinator/core/tables/schedules.h"
#include "coordinator/core/tables/signals.h"
#include "coordinator/core/tables/space.h"
#include "coordinator/core/tables/waiting_calls.h"
#include "coordinator/core/tables/waits.h"
#include "coordinator/core/tables/watchers.h"
#include "coordinator/core/tables/workers.h"

namespace weir::core {

// All the state of the core, which its handlers act on. Each part keeps its own rules and stores
// its own changes. The handlers keep the rules between parts, which invariants.cc lists.
//
// A part may hold handles only to those that are declared before it.
class Context {
  Records records_;  // Private, so that nothing is stored but through a table.

 public:
  Context(Disk& disk, ConfigPtr first_config, uint64_t seed, bool debug_lines, uint64_t its_share);
  ~Context();

  const Time& now() const { return meta.now(); }
  Duration Lease() const { return FromProto(config->lease()); }
  bool IsDiskTooFullToGrant() const {
    return free_bytes < LeastFreeToGrant(config->min_free_bytes());
  }

  uint64_t MemoryLimit() const {
    return config->has_memory() ? config->memory() : memory.default_limit;
  }
  bool IsMemoryFull() const { return memory.used >= MemoryLimit(); }
  // Whether `what` is to be refused, when there are already `count` of its kind.
  absl::Status CheckMemory(const char* what, uint64_t count, uint64_t floor) {
    return count < floor || !IsMemoryFull() ? absl::OkStatus() : RefuseForMemory(what);
  }

  // Ends the round.
  Effects TakeEffects();

  ConfigPtr config_file;
  // That, with what apps have declared and the defaults of types that take files.
  ConfigPtr config;
  std::mt19937_64 random;
  const bool debug;              // Whether debug lines are wanted.
  const uint64_t share;          // Of the budget.
  bool grants_left = true;       // The last round did not come to them all.
  bool stopping = false;         // Nothing more is granted.
  Time check_waits_at = kNever;  // For EndEndlessWaits.
  uint64_t free_bytes = UINT64_MAX;
  Memory memory;
  // When to look whether anybody still wants a job that is on demand, and its id.
  std::set<std::pair<Time, uint64_t>> maybe_unwanted;
  std::vector<v1::JobSpec> failures;  // The `on_failure` jobs of this round.
  std::vector<std::pair<CallId, Caller>> stats_callers;
  // Calls that take several rounds. `step` says when it is next due, or kNever once it has
  // answered.
  struct LongCall {
    std::function<Time(Context&)> step;
    Time due;
  };
  std::list<LongCall> long_calls;
  CallId blob_sweeper = 0;  // It waits to be told of dead blobs.
  Output out;
  Output early;  // Grants that need not wait for it.

  Budget& budget = records_.budget();
  Meta meta{records_};
  Migration migration{records_, meta};
  Overrides overrides{records_};
  Retention retention{records_, meta, now()};
  BucketStates bucket_states{records_};
  AuditLog audit_log{records_, now()};
  Requests requests{records_, now()};
  Revisions revisions{records_};
  Blobs blobs{records_, now()};
  Deletions deletions{records_};
  Signals signals{records_};
  Types types;
  Tenants tenants;
  TenantIndex tenant_index{records_, meta};

  Pools pools{bucket_states, now()};
  Slots slots{now()};
  Permits permits{now()};
  Lanes lanes{config, types, tenants, pools, slots, revisions, budget, memory};

  Jobs jobs{records_, retention, tenant_index, blobs, signals, now()};
  Workers workers{meta, now()};
  Grants grants{records_, now()};
  Candidates candidates{records_, meta};
  Keys keys;
  KeyRecords key_records{records_, retention, now()};
  Guests guests{records_, retention};
  WaitingCalls waiting_calls;
  Watchers watchers;
  RecentChanges changes{now()};
  Saved saved{records_, blobs};
  Waits waits{records_, meta, jobs, saved, blobs};
  LiveLogs logs;
  Outputs outputs{records_};
  Readers readers;
  Schedules schedules{records_, meta};

  Scheduler scheduler{slots};

 private:
  absl::Status RefuseForMemory(const char* what);
};

}  // namespace weir::core

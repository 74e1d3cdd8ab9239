// The config and the operator's changes, as the checker reads them from the manual.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/resources.h"
#include "tests/sim/evidence.h"

namespace weir::sim {

struct Claim {
  std::string pool;
  std::string key;
  uint32_t weight = 1;
  uint32_t paid = 1;   // Of a rate. A batch pays for each of its jobs.
  Duration spacing{};  // Of that rate, when it was paid.
  // Its pool stopped having keys while it was held, so it may or may not count against its key.
  bool key_dropped = false;
};
using Claims = std::vector<Claim>;

struct Terms {
  const v1::TypeConfig& TypeOf(const v1::JobSpec& job) const {
    return config->types().at(job.type());
  }
  const v1::PoolConfig& PoolOf(const Claim& claim) const { return config->pools().at(claim.pool); }
  bool HasKeys(const Claim& claim) const {
    return PoolOf(claim).per_key() || PoolOf(claim).per_tenant();
  }
  // Whose its key is: its tenant's, or if that is empty, everybody's.
  std::string ScopeOf(const v1::JobSpec& job) const {
    const bool shared = TypeOf(job).has_dedup_by_tenant() && !TypeOf(job).dedup_by_tenant();
    return shared ? "" : job.tenant();
  }
  uint32_t LimitOf(const Claim& claim) const;
  Claims ClaimsOf(const v1::JobSpec& job, const v1::Redirect& redirect) const;
  static Claims ClaimsOf(const v1::PermitSpec& permit);
  // The type's, and then the job's own.
  Resources ResourcesOf(const v1::JobSpec& job) const;
  Duration TimeoutOf(const v1::JobSpec& job) const {
    return FromProto(job.has_timeout() ? job.timeout() : TypeOf(job).timeout());
  }
  // The least time between two grants of weight 1, or zero.
  Duration SpacingOf(const Claim& claim) const;
  // The least time for which anything finished is kept.
  Duration Retention() const { return FromProto(config->retention()); }

  void Enter(const v1::SetPoolRequest& request);
  void Enter(const v1::ResetPoolRequest& request);

  // The coordinator's clock. It departs from the true time when a wall clock step meets a restart.
  Time now;
  ConfigPtr config;
  bool memory_full = false;
  // What operators have set, by pool and key. The key is empty for a whole pool.
  std::map<std::pair<std::string, std::string>, uint32_t> limits;
  std::map<std::pair<std::string, std::string>, std::string> rates;
  std::set<std::string> paused;  // Pools and types, whose names differ.
};

}  // namespace weir::sim

// What the PipelineChecker also checks in runs with teams: that tenants are kept apart and within
// their limits, that each failure is reported once, that a request which is sent again makes no
// job, and that a Watch ends up with every job's state.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/sim/evidence.h"
#include "tests/sim/world.h"

namespace weir::sim {

class TeamChecker {
 public:
  explicit TeamChecker(World& world) : world_(world) {}

  // Of the first tenant's jobs, from where the last left off.
  core::Command Watch() const;

  // The jobs as a round has left them, and then the round itself.
  void See(const v1::Job& job);
  void SeeGone(uint64_t id);
  void Check(const Round& round, const ConfigPtr& config, bool has_restarted);

 private:
  void CheckCall(const Round& round, const core::Command& command) const;
  void CheckOwn(const std::string& tenant, uint64_t id, const char* how) const;
  void CheckRepeat(const Round& round, const core::Command& command);
  void CheckLimits() const;
  void Hear(const v1::WatchResponse& response);

  World& world_;
  ConfigPtr config_;
  std::map<uint64_t, v1::Job> jobs_;
  std::set<uint64_t> seen_;           // After this round.
  std::vector<uint64_t> failed_;      // In this round.
  std::multiset<uint64_t> reported_;  // The same.

  // By request id: the jobs in its first answers, and how far ahead the wall clock then was.
  std::map<core::Digest, std::pair<std::vector<uint64_t>, Duration>> answered_;
  WallSteps steps_;

  std::string cursor_ = "0.0.0";  // From before any job.
  bool catching_up_ = false;
  std::map<uint64_t, v1::Job::State> told_;
};

}  // namespace weir::sim

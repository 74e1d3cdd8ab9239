// Holds the coordinator to its promises while grants leave early. After a crash it then knows less
// than it has said, so its books can't be copied as Checker does. This goes by the work that really
// runs, and by what has been said so far. The run's limits must not change.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/sim/observer.h"
#include "tests/sim/terms.h"
#include "tests/sim/world.h"

namespace weir::sim {

class WorkChecker final : public Observer {
 public:
  WorkChecker(World& world, ConfigPtr config) : world_(world) { terms_.config = std::move(config); }

  std::vector<Request> Questions(bool /*starting*/) override { return {v1::StatsRequest()}; }
  void Committed(Round round) override;
  bool AllowsEarlyGrants() const override { return true; }
  void Asked(const core::Command& command, const std::vector<v1::JobSpec>& jobs) override;
  void Heard(core::CallId to, const Said& said) override;
  void GrantedEarly(const v1::Grant& grant, bool deposed) override;
  void WorkStarted(uint64_t token) override;
  void WorkEnded(uint64_t token, bool complete) override;
  void WorkerDied(uint64_t token) override { died_in_[grants_.at(token).job_id()] = token; }
  uint64_t last_token() const override { return grants_.empty() ? 0 : grants_.rbegin()->first; }
  bool IsDrained() const override;
  void CheckNothingIsLeft() const override;

 private:
  void CheckSequence(const v1::Grant& grant);
  void Pay(const v1::JobSpec& spec);
  void Granted(const v1::Grant& grant, bool deposed = false);
  void Answered(const Request::Body& request, core::CallId call, const Said& said);

  World& world_;
  Terms terms_;
  v1::StatsResponse stats_;
  std::map<core::CallId, Request::Body> calls_;
  std::map<core::CallId, std::vector<v1::JobSpec>> submitted_;

  std::set<uint64_t> stored_;  // The payloads of the submissions that have been committed.
  std::map<uint64_t, v1::Grant> grants_;
  std::set<uint64_t> running_;
  std::map<std::string, uint64_t> token_of_key_;
  std::map<uint64_t, uint64_t> died_in_;  // By job: the last token whose worker died.
  std::set<uint64_t> cancelled_;          // So a client has been told.
  std::set<uint64_t> maybe_cancelled_;
  std::set<std::string> paused_;
  std::map<std::string, core::CallId> last_pause_;  // Or resume.
  // By key: its newest payload that was acknowledged, the newest granted, and the newest started.
  std::map<std::string, std::pair<uint64_t, uint64_t>> owed_;  // With its job.
  std::map<std::string, uint64_t> newest_of_key_;
  std::map<std::string, uint64_t> granted_;
  std::map<std::string, uint64_t> started_;
  std::map<std::string, uint64_t> token_of_sequence_;  // The last to start.
};

}  // namespace weir::sim

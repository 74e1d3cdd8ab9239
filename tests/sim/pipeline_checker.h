// The checker for runs with pipelines, batches and schedules. There the coordinator makes jobs that
// no answer tells of, so this one reads every unfinished job after each round. It holds what it
// sees against the grants, the Acks that counted, and the work that really ran.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/sim/deploy_checker.h"
#include "tests/sim/menu.h"
#include "tests/sim/observer.h"
#include "tests/sim/sequence_checker.h"
#include "tests/sim/signal_checker.h"
#include "tests/sim/team_checker.h"
#include "tests/sim/terms.h"
#include "tests/sim/world.h"

namespace weir::sim {

class PipelineChecker final : public Observer {
 public:
  PipelineChecker(World& world, const Menu& menu) : world_(world) {
    if (menu.teams()) teams_.emplace(world);
    if (menu.deploys()) deploys_.emplace(world);
    if (menu.signals()) signals_.emplace(world);
    if (menu.sequences()) sequences_.emplace(world, menu.deploys());
  }

  std::optional<core::Command> Watch() const override {
    return teams_ ? std::optional(teams_->Watch()) : std::nullopt;
  }
  std::vector<Request> Questions(bool starting) override;
  void Committed(Round round) override;
  void WorkStarted(uint64_t token) override;
  void WorkEnded(uint64_t token, bool complete) override;
  uint64_t last_token() const override { return grants_.empty() ? 0 : grants_.rbegin()->first; }
  bool IsDrained() const override;
  void CheckNothingIsLeft() const override;

 private:
  struct Job {
    v1::Job seen;
    bool gone = false;
    bool end_unseen = false;    // It ended and was deleted within one round.
    bool restarted = false;     // It was retried from the start, in this round.
    bool awaited = false;       // It has not finished since its parent was seen to wait for it.
    bool has_finished = false;  // At any time, other than by being superseded.
    uint64_t token = 0;         // Of its last grant.
    uint64_t waited_in = 0;     // The token whose Ack began its last wait.
    std::optional<std::string> checkpoint;
  };
  struct Grant {
    std::vector<uint64_t> jobs;
    std::vector<std::string> keys;  // And sequences.
    Claims claims;
    Resources resources;
    std::string instance;
    bool forced = false;
    std::optional<v1::Children> wait;  // From its Ack.
  };

  void Enter(const core::Command& command);
  void CheckFollowUp(const core::Command& command);
  void NoteReplaced(const Job& parent);
  void See(uint64_t id, const Said& answer);
  void SeeGone(uint64_t id);
  bool IsAwaited(const v1::Job& child) const;
  bool IsAtWork(uint64_t id) const;
  void SeeNew(const v1::Job& job);
  void SeeTick(const v1::Job& job);
  void CheckSchedules(const v1::ListSchedulesResponse& list) const;
  void CheckGrant(core::CallId stream, const v1::Grant& granted);
  void CheckJob(const v1::Hello& worker, const v1::Grant& granted);
  void CheckOutcomes(const Job& parent, const v1::Outcomes& outcomes) const;
  std::string KeyOf(const v1::JobSpec& spec) const;
  void CheckRoom(const v1::Hello& worker, uint64_t token, const Grant& grant) const;

  World& world_;
  Round round_;  // The one that the next answers are about.
  Terms terms_;
  std::optional<TeamChecker> teams_;
  std::optional<DeployChecker> deploys_;
  std::optional<SignalChecker> signals_;
  std::optional<SequenceChecker> sequences_;
  std::map<uint64_t, Job> jobs_;
  std::map<uint64_t, Grant> grants_;
  std::set<uint64_t> running_;
  std::set<uint64_t> complete_;
  std::map<uint64_t, uint64_t> follows_;  // By a follow-up, the job that submitted it.
  // By a replaced job's key: its cancelled children that were at work, and their tokens.
  std::multimap<std::string, std::pair<uint64_t, uint64_t>> must_stop_;
  std::vector<uint64_t> replaced_;  // In the round that is being checked.
  std::map<core::CallId, v1::Hello> streams_;
  std::map<std::string, uint64_t> tagged_;
  std::map<std::string, std::set<WallTime>> ticks_;
  uint64_t highest_id_ = 0;
  std::vector<uint64_t> asked_;
  Said stats_;
};

}  // namespace weir::sim

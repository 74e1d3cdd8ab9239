// What the PipelineChecker also checks in runs with signals: that each one which was acknowledged
// is taken by at most one wait, in order, and that no job waits while one is queued for it. It
// keeps its own queues, from the senders' answers, and reads what the waits took from ListOutcomes.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tests/sim/evidence.h"
#include "tests/sim/world.h"

namespace weir::sim {

class SignalChecker {
 public:
  explicit SignalChecker(World& world) : world_(world) {}

  // About the round that has just been committed.
  std::vector<Request> Questions(const Round& round);

  // The jobs as a round has left them, and then the round itself, with the answers about it.
  void See(const v1::Job& job);
  void SeeGone(uint64_t id);
  void Check(const Round& round, std::span<const Said> answers, bool has_restarted);
  void CheckGrant(const v1::Grant& grant);

 private:
  struct Signal {
    uint64_t number = 0;  // In order of acceptance.
    std::string value;
    bool sure = true;  // Otherwise it may never have been queued, or have been taken unseen.
  };
  using Queue = std::deque<Signal>;

  struct Job {
    v1::Job seen;
    bool changed = false;  // In this round.
    std::map<std::string, Queue> queues;
    std::map<uint32_t, std::string> taken;  // By wait.
    std::set<uint32_t> timed_out;
  };

  void Enter(const Round& round, const core::Command& command);
  void CheckRefusal(const v1::SendSignalRequest& request, const core::Caller& from,
                    const absl::Status& status) const;
  // Whether it may have been queued, although its request id has been used.
  bool MayBeForgotten(const std::string& request_id) const;
  void SeeWait(uint64_t id, const v1::Outcomes& outcomes);
  void Take(uint64_t id, const std::string& name, const std::string& value);

  World& world_;
  std::map<uint64_t, Job> jobs_;
  std::map<uint64_t, uint64_t> job_of_token_;
  std::set<uint64_t> waiters_;  // They have asked to wait for a signal, and may yet run.
  std::vector<uint64_t> asked_;
  std::vector<uint64_t> gone_;  // In this round.
  uint64_t accepted_ = 0;
  uint64_t accepted_before_ = 0;  // This round.

  WallSteps steps_;
  // By request id: the job in its first answer, and the steps of the clock until then.
  std::map<std::string, std::pair<uint64_t, Duration>> answered_;
  std::set<std::string> used_callbacks_;
};

}  // namespace weir::sim

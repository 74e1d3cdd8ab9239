// What the PipelineChecker also checks in runs with sequences: that jobs take their turns in order,
// that a failure holds up the rest unless they skip it, and that nothing else does.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tests/sim/evidence.h"
#include "tests/sim/world.h"

namespace weir::sim {

// With its tenant. Empty if the job has no sequence.
std::string SequenceOf(const v1::JobSpec& spec);
// Such a job is never deduplicated.
bool IsKeyless(const v1::JobSpec& spec);

class SequenceChecker {
 public:
  SequenceChecker(World& world, bool deletions) : world_(world), deletions_(deletions) {}

  // The jobs as a round has left them, and then the round itself.
  void See(const v1::Job& job, const Round& round);
  void SeeGone(uint64_t id);
  void Check(const Round& round, bool has_restarted);
  void CheckGrant(const v1::Grant& grant);

 private:
  // A round, and a job's id within it.
  using Place = std::pair<uint64_t, uint64_t>;

  struct Job {
    bool IsUnfinished() const;
    bool HasPlace() const { return IsUnfinished() || seen.blocks_sequence(); }
    bool IsAheadOf(const Job& other) const { return latest < other.earliest; }
    bool MayBeStopping() const;
    bool MayAwaitItself() const;

    v1::Job seen;
    // Its place is between these. Only ids show in what order things came within a round.
    Place earliest;
    Place latest;
    bool granted = false;
    bool retried = false;     // By hand, since its last grant.
    bool was_placed = false;  // At some time in this round.
  };
  using Line = std::vector<const Job*>;

  bool HasTurn(const Job& job) const;
  void CheckOrder(const Line& line) const;
  void CheckSkipped(const Job& failed, const Line& line) const;
  void CheckHeld(const Line& line) const;
  static bool MayBeNext(const Job& job, const Line& line);

  World& world_;
  const bool deletions_;
  std::map<uint64_t, Job> jobs_;
  uint64_t round_ = 0;
  bool settled_ = false;  // This round has left no work.
};

}  // namespace weir::sim

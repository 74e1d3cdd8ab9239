// Holds what readers are given against what workers emitted. As in the SDKs, a grant's checkpoint
// says how much of the earlier output it goes on from. The PipelineChecker checks those
// checkpoints.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tests/sim/evidence.h"
#include "tests/sim/world.h"

namespace weir::sim {

// Tokens in order, each with how many of its first chunks there are. None has 0.
using Output = std::vector<std::pair<uint64_t, uint32_t>>;

// They keep what the token had emitted at its Save, and all that it emitted.
inline std::string SavedIn(uint64_t token) { return fmt::format("saved in {}", token); }
inline std::string WaitedIn(uint64_t token) { return fmt::format("waited in {}", token); }

// A worker sends again all that it was not told is stored, so the coordinator never finds a gap.
void CheckNoGapInOutput(const v1::Job& job);

class OutputChecker {
 public:
  explicit OutputChecker(World& world) : world_(world) {}

  // The truth, as it happens.
  void Started(const v1::Grant& grant);
  v1::Chunk NextChunk(uint64_t token);
  void Saving(uint64_t token, uint32_t keep) { grants_.at(token).keep = keep; }

  // Adds a response to what a reader has had.
  void Read(const v1::ReadOutputResponse& response, Output& had) const;
  // The reader has come to the end of this job, which has not been retried since.
  void CheckEnd(const v1::Job& job, const Output& had);

 private:
  struct Grant {
    uint64_t job_id = 0;
    Output before;  // What it goes on from.
    uint32_t emitted = 0;
    uint32_t keep = 0;
  };

  Output UpTo(uint64_t token, uint32_t count) const;

  World& world_;
  std::map<uint64_t, Grant> grants_;
  std::map<uint64_t, uint64_t> last_token_;  // By job.
  // By job and its retries: what the first reader ended with.
  std::map<std::pair<uint64_t, uint32_t>, Output> endings_;
};

}  // namespace weir::sim

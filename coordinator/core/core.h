#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/limits.h"
#include "coordinator/core/state/commands.h"
#include "coordinator/core/tables/memory.h"

namespace weir::core {

// The coordinator's decisions, as a state machine: commands and time go in, and Effects come out.
// It has no thread, clock or unseeded randomness, so equal inputs give equal outputs.
//
// One thread drives it in rounds: any number of Apply and an Advance, once or more; EndRound; a
// commit of the changes; and OnDurable. Only after that commit may the messages be sent. The next
// round may begin before it, if the disk reads as though it had the changes. Each Apply and Advance
// keeps to a share of the budget, and Advance asks to be called again at once if work is left.
//
// This class only passes each command on to its handler.
// docs/architecture.md has a map and a glossary.
class Core {
 public:
  struct Options {
    ConfigPtr config;
    uint64_t seed = 0;
    bool debug = false;  // Whether to produce debug log lines.
    JournalTime journal_time;
    uint64_t default_memory = UINT64_MAX;       // For a config without `memory`.
    std::string new_url_secret = "not secret";  // For a store that has none yet.
    // Only tests change these.
    uint64_t share = kVisitsInShare;
    MemoryFloors floors;
  };

  // Restores what `disk` holds, which must outlive the core. Fails if its format is newer than this
  // program's, or if its jobs claim a pool that the config lacks. The leases of restored workers
  // count from the first round, so begin that only when they can connect.
  static absl::StatusOr<std::unique_ptr<Core>> Open(Disk& disk, const Options& options, Now now);
  ~Core();

  // Of the disk, for the rounds from now on. At first there is plenty.
  void SetFreeBytes(uint64_t bytes);
  // What counts against `memory`. Until the next call, the core adds estimates of what it takes in.
  void SetUsedMemory(uint64_t bytes);

  // It takes what it needs from the command. The caller can free the rest after the commit.
  void Apply(Command&& command, Now now);

  // Fires the timers that are due, and makes the grants that can be made. Returns those that may
  // leave at once.
  std::vector<Message> Advance(Now now);
  bool CanGrantEarly() const;
  // Whether any caller waits for this commit. Acks of jobs that are going quickly can wait.
  bool IsAwaited() const;
  Effects EndRound();
  void OnDurable();

  // When, on the steady clock, the next round must come even if no command does.
  Time NextDeadline() const;

  // All the work that it has done, as the budget counts it.
  uint64_t Spent() const;

  // What the last round left, durable or not. Callers get theirs through a StatsRequest.
  v1::StatsResponse Stats() const;

  const ConfigPtr& config() const;
  const ConfigPtr& config_file() const;
  Duration ahead() const;

  // Names the first rule between the core's parts that does not hold. It reads everything, so it is
  // for tests, which link weir_core_invariants. Call it between rounds.
  absl::Status CheckInvariants() const;

 private:
  explicit Core(std::unique_ptr<Context> context);
  void SetTime(Now now);

  const std::unique_ptr<Context> context_;
  bool serving_ = false;
};

}  // namespace weir::core

#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "coordinator/core/commands.h"
#include "coordinator/core/disk.h"

namespace weir::core {

struct State;

// The coordinator's decisions, as a state machine: commands and time go in, and Effects come out.
// It has no thread, clock or unseeded randomness, so equal inputs give equal outputs.
//
// One thread drives it in rounds: any number of Apply, one Advance, and then a commit of the
// changes. Only after that commit may the messages be sent, or the next round begin.
class Core {
 public:
  struct Options {
    ConfigPtr config;
    uint64_t seed = 0;
    bool debug = false;  // Whether to produce debug log lines.
  };

  // Restores what `disk` holds, which must outlive the core. Fails if its format is newer than this
  // program's, or if its jobs claim a pool that the config lacks.
  static absl::StatusOr<std::unique_ptr<Core>> Open(Disk& disk, const Options& options, Now now);
  ~Core();

  // It takes what it needs from the command. The caller can free the rest after the commit.
  void Apply(Command&& command, Now now);

  // Fires the timers that are due, makes the grants that can be made, and ends the round.
  Effects Advance(Now now);

  // When, on the steady clock, the next round must come even if no command does.
  Time NextDeadline() const;

  // What the last round left, durable or not. Callers get theirs through a StatsRequest.
  v1::StatsResponse Stats() const;

  const ConfigPtr& config() const;

 private:
  Core(Disk& disk, const Options& options);
  absl::Status Recover(Now now);
  void SetTime(Now now);

  std::unique_ptr<State> state_;
  Duration offset_{};  // From the steady clock to the coordinator's.
  bool unfinished_round_ = true;
};

}  // namespace weir::core

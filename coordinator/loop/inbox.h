#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "coordinator/core/lifecycle/commands.h"

namespace weir::loop {

// Carries commands from any thread to the commit loop.
class Inbox {
 public:
  struct Round {
    std::vector<core::Command> commands;
    // Every command that was pushed before this time is in this round or an earlier one. That is
    // why a stream may promise a lease as soon as it has pushed its Renew.
    core::Now now;
    bool last = false;
  };

  // For the next round. Returns false once the inbox is closed.
  bool Push(core::Command command);
  // The same for what may be lost, so that a stalled disk does not pile it up.
  void PushOrDrop(core::Command command, size_t bytes);
  // For a call of about `bytes`. Submissions wait in one queue and all other calls in another, so a
  // flood of submissions neither holds the others up nor gets them refused. A call is refused when
  // too much of its own queue is uncommitted.
  absl::Status Offer(core::Command command, size_t bytes);
  // Tells the core, after the call itself, that an offered call's caller has left.
  void Withdraw(core::CallId call);
  void Close(core::Command last);

  // Waits for a command or the deadline. While a commit is `in_flight` it leaves calls, and
  // otherwise it counts those that it last took as committed.
  Round Take(Time deadline, bool in_flight = false);
  // Ends the wait of this Take or the next, if that is for a commit in flight.
  void Wake();

  // The config in force, for work that is done before a command is pushed.
  ConfigPtr config() const;
  void set_config(ConfigPtr config);

 private:
  struct Call {
    core::Command command;
    size_t bytes = 0;
  };

  struct Queue {
    // Moves one round's share, which bounds the work and the responses of that round.
    void TakeInto(std::vector<core::Command>& round);

    std::deque<Call> calls;
    size_t waiting_bytes = 0;
    size_t taken_bytes = 0;  // By the round that is being committed.
  };

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<core::Command> commands_;
  absl::flat_hash_map<core::CallId, size_t> renewals_;  // Their places in `commands_`.
  Queue submissions_;
  Queue others_;
  absl::flat_hash_set<core::CallId> submitters_;  // Whose calls are in `submissions_`.
  size_t droppable_bytes_ = 0;                    // In `commands_`.
  bool closed_ = false;
  bool woken_ = false;
  ConfigPtr config_;
};

absl::Status StoppingError();

}  // namespace weir::loop

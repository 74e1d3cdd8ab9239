#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "coordinator/core/tables/records.h"
#include "weir/store/records.pb.h"

namespace weir::core {

// The signals that no wait has taken yet, and the callback URLs that have been used. They are on
// the disk alone, and memory only has the size of each job's *mailbox*. Its rows are:
//
//   'm', job id                 Mailbox
//   'j', job id, 'q', name      SignalQueue
//   'j', job id, 'u', nonce     nothing
//   'v', serial number          a signal's value
//   'c', serial number          ClosedMailbox
//
// A mailbox may be large, so one that is closed is emptied in steps, in the order of closing.
class Signals {
 public:
  struct Queued {
    std::string name;
    uint64_t count = 0;
  };

  explicit Signals(Records& records) : records_(records) {}

  void Load();

  // Whether the job may have one more. RESOURCE_EXHAUSTED names the bound.
  absl::Status CheckRoom(uint64_t job_id, std::string_view name, size_t bytes) const;
  // Serial numbers must rise.
  void Push(uint64_t job_id, std::string_view name, uint64_t serial, std::string_view value,
            bool by_callback);
  // The value of the oldest.
  std::optional<std::string> Pop(uint64_t job_id, std::string_view name);

  bool IsUsed(uint64_t job_id, std::string_view nonce) const;
  void MarkUsed(uint64_t job_id, std::string_view nonce);

  // For a job that can never run again. Its signals go to `successor`, unless that is 0. Those of
  // its callbacks don't, as they answer what this job asked.
  void Close(uint64_t job_id, uint64_t successor = 0);
  bool HasClosed() const { return !closed_.empty(); }
  const store::ClosedMailbox& FirstClosed() const { return closed_.front(); }
  // Goes on with that one. Without `pass_on` its signals are dropped, even if it has a successor.
  void EmptySome(bool pass_on);
  // Whether signals are still on their way to the job, or to any. They may be older than its own.
  bool IsMovingTo(uint64_t job_id) const { return moving_to_.contains(job_id); }
  bool IsMoving() const { return !moving_to_.empty(); }

  // In order of name.
  std::vector<Queued> QueuedFor(uint64_t job_id, size_t most) const;

  struct Size {
    uint32_t signals = 0;
    uint64_t bytes = 0;
  };
  const absl::btree_map<uint64_t, Size>& mailboxes() const { return mailboxes_; }
  bool IsClosed(uint64_t job_id) const;

 private:
  store::SignalQueue QueueOf(uint64_t job_id, std::string_view name) const;
  void WriteQueue(uint64_t job_id, std::string_view name, const store::SignalQueue& queue);
  void Resize(uint64_t job_id, int64_t signals, int64_t bytes);
  bool EmptyQueue(uint64_t from, uint64_t to, std::string_view name, store::SignalQueue queue);

  Records& records_;
  absl::btree_map<uint64_t, Size> mailboxes_;
  std::deque<store::ClosedMailbox> closed_;
  uint64_t last_closed_ = 0;
  absl::btree_map<uint64_t, uint32_t> moving_to_;  // How many closed mailboxes go to each job.
};

}  // namespace weir::core

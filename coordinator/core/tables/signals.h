#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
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
//   'c', job id                 nothing, if the mailbox is closed
//
// A mailbox may be large, so one that is closed is emptied in steps.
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
  void Push(uint64_t job_id, std::string_view name, uint64_t serial, std::string_view value);
  // The value of the oldest.
  std::optional<std::string> Pop(uint64_t job_id, std::string_view name);

  bool IsUsed(uint64_t job_id, std::string_view nonce) const;
  void MarkUsed(uint64_t job_id, std::string_view nonce);

  // For a job that can never run again.
  void Close(uint64_t job_id);
  bool HasClosed() const { return !closed_.empty(); }
  // Goes on for as long as the budget lasts.
  void EmptyClosed();

  // In order of name.
  std::vector<Queued> QueuedFor(uint64_t job_id, size_t most) const;

  struct Size {
    uint32_t signals = 0;
    uint64_t bytes = 0;
  };
  const absl::btree_map<uint64_t, Size>& mailboxes() const { return mailboxes_; }
  bool IsClosed(uint64_t job_id) const { return closed_.contains(job_id); }

 private:
  store::SignalQueue QueueOf(uint64_t job_id, std::string_view name) const;
  void WriteQueue(uint64_t job_id, std::string_view name, const store::SignalQueue& queue);
  void Resize(uint64_t job_id, int64_t signals, int64_t bytes);
  // Both return whether they have come to the end.
  bool EmptyMailbox(uint64_t job_id);
  bool EmptyQueue(uint64_t job_id, std::string_view name, store::SignalQueue queue);

  Records& records_;
  absl::btree_map<uint64_t, Size> mailboxes_;
  absl::btree_set<uint64_t> closed_;
};

}  // namespace weir::core

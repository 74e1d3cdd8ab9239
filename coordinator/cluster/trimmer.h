#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <thread>

#include "absl/status/status.h"
#include "common/clock.h"
#include "coordinator/cluster/etcd_journal.h"

namespace weir::cluster {

// Drops a leader's old entries, and frees their space by compacting etcd and sweeping the bucket.
// Either may take long, so each has a thread. Thread-safe.
class Trimmer {
 public:
  explicit Trimmer(EtcdJournal& journal);

  // Goes some way towards `point`, and returns how far. Its threads then work until Rest.
  Position Trim(Position trimmed, const Position& point);
  void Rest() { working_ = false; }

  // Why etcd is not being compacted.
  absl::Status problem() const;

 private:
  void KeepCompacting(const std::stop_token& stop);
  void KeepSweeping(const std::stop_token& stop);
  absl::Status Compact(const std::stop_token& stop);
  bool IsCompactedByOthers(int64_t revision);

  EtcdJournal& journal_;
  std::atomic<bool> working_ = false;
  std::atomic<uint64_t> trimmed_offset_ = 0;
  int64_t watched_revision_ = 0;
  Time trusted_until_;
  mutable std::mutex mutex_;
  absl::Status problem_;
  std::jthread compactor_;
  std::jthread sweeper_;
};

}  // namespace weir::cluster

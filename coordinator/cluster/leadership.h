#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "coordinator/cluster/leader.h"
#include "coordinator/cluster/membership.h"
#include "coordinator/cluster/peers.h"
#include "coordinator/cluster/tenure.h"
#include "coordinator/loop/outbox.h"

namespace weir::cluster {

// A replica's term as leader: it commits, beats, and keeps leases going while commits are slow.
// Thread-safe, except where noted.
class Leadership {
 public:
  Leadership(EtcdJournal& journal, Keep keep, const Standby& from, Membership& members);

  // It beats from then until HandOver.
  absl::Status Claim();
  // Returns false if the term has ended, and nothing may be said. It may put them in `bucket`.
  bool Commit(const core::Changes& changes, const std::string& bucket);
  void HandOver();

  // One thread calls this often. It answers the heartbeats that wait behind a slow round, once it
  // is sure that it still led when they came. Without it, a failing append is given up in seconds.
  void KeepLeases(Peers& peers, loop::Outbox& outbox);

  core::JournalTime time();
  void SetAhead(Duration ahead);
  // When the commit loop's round began, or kNever between rounds. A leader whose loop has hung
  // falls silent, so that another takes over.
  void SetBusySince(Time time) { busy_since_ = time; }

  // Asks for the term to end.
  void End() { ending_ = true; }
  bool IsEnding() const { return ending_; }
  bool IsWorking() const;
  // Whether a commit has waited for etcd for longer than a caller should.
  bool IsOverdue() const;
  // One thread calls this often. A term whose loop or disk has hung can't end, and its clients
  // would wait on it for ever.
  void ExitIfStuck(const Position& head);
  uint64_t term() const { return term_; }
  absl::Status ending();

 private:
  bool IsHung() const;
  void Beat(const std::stop_token& stop);
  // Call it with the lock.
  bool Note(const absl::Status& appended);

  EtcdJournal& journal_;
  Membership& members_;
  const uint64_t term_;
  Tenure tenure_;
  std::atomic<Time> busy_since_ = kNever;
  std::atomic<Time> committed_at_ = kNever;
  std::atomic<bool> ending_ = false;

  // Answers to the heartbeats that had come by that time.
  std::vector<core::Message> answers_;
  Time answers_at_;
  Time stuck_since_ = kNever;

  std::mutex mutex_;
  Leader leader_;
  std::jthread beats_;
};

}  // namespace weir::cluster

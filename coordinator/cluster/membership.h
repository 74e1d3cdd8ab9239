#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "coordinator/cluster/etcd_journal.h"
#include "coordinator/cluster/trimmer.h"
#include "weir/v1/admin.pb.h"

namespace weir::cluster {

bool CanTakeOver(const store::Presence& member, const Position& head);

// What a replica tells the others of itself, and what it last heard of them. Thread-safe.
class Membership {
 public:
  Membership(EtcdJournal& journal, const std::string& address);

  // The next Refresh publishes these.
  void SetPosition(const Position& seen, const Position& stored);
  void Change(absl::FunctionRef<void(store::Presence&)> change);
  void SetOwnProblems(std::vector<std::string> problems);
  absl::Status Publish();
  // Also takes up what an earlier process at this address had found of its config.
  void Learn(const EtcdJournal::Overview& overview);
  // Has the journal kept from where any copy of the leader's store may be. Returns its head.
  absl::StatusOr<Position> StartSeeding();
  // While it is seeding: it needs no entry up to this one.
  void SetSpooled(const Position& spooled);
  // Publishes its own Presence and reads the others'. A leader also trims the journal.
  void Refresh(bool leading);

  store::Presence Self() const;
  // The last that it read.
  EtcdJournal::Overview overview() const;
  bool IsJournalFull() const { return full_; }
  absl::Status CheckHasStandby() const;
  std::string secret() const;
  // Why etcd has taken no Presence lately.
  absl::Status etcd_error() const;
  v1::Cluster Describe(const std::string& leader) const;

 private:
  void SetPublished(const absl::Status& status);
  void SetProblem(v1::Cluster::Problem::Kind kind, const absl::Status& problem);

  EtcdJournal& journal_;
  Trimmer trimmer_;
  std::atomic<bool> full_ = false;
  std::atomic<bool> leading_ = false;
  mutable std::mutex mutex_;
  store::Presence self_;
  std::vector<std::string> own_problems_;
  EtcdJournal::Overview overview_;
  uint64_t etcd_bytes_ = 0;
  absl::Status etcd_error_;
  Time failing_since_ = kNever;
  std::map<v1::Cluster::Problem::Kind, std::string> problems_;
};

}  // namespace weir::cluster

#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "coordinator/cluster/commit_objects.h"
#include "coordinator/cluster/entries.h"
#include "coordinator/cluster/etcd.h"
#include "coordinator/cluster/journal.h"

namespace weir::cluster {

// A cluster's keys in etcd, under its prefix:
//
//   head             the Position of the last entry
//   log/INDEX        an Entry
//   trimmed          the Position of the last that has gone
//   terms/SLOT       the Position of the last entry of a recent term
//   members/ADDRESS  a Presence
//   secret           the API key that replicas use with each other
//
// Only transactions are used, as etcd 3.4's watches can lose events. Thread-safe.
class EtcdJournal final : public Journal {
 public:
  // All but the entries.
  struct Overview {
    std::optional<Position> head;
    Position trimmed;
    std::vector<store::Presence> members;
    std::string secret;
  };

  static absl::StatusOr<std::unique_ptr<EtcdJournal>> Connect(const EtcdOptions& options);

  absl::StatusOr<bool> Append(const std::string& after, uint64_t index, const std::string& head,
                              const std::string& entry) override;
  // The entries come with their parts, also those that are in the bucket.
  absl::StatusOr<Reading> Read(uint64_t index) override;

  // Returns false if there is another cluster. It is safe to repeat.
  absl::StatusOr<bool> Create(const Position& first, const std::string& secret);
  // Ends the cluster, unless its head has moved on. It is safe to repeat.
  absl::StatusOr<bool> Close(const std::string& head);
  absl::StatusOr<Overview> Look();
  // Whether that entry is known to be one of the journal's, even if it has been trimmed.
  absl::StatusOr<bool> HasHad(const Position& entry);
  absl::Status Publish(const store::Presence& member);
  absl::Status RemoveMember(const std::string& address);
  // Drops some of the entries after `trimmed`, up to and with `point`, and returns the last of
  // them.
  absl::StatusOr<Position> Trim(const Position& trimmed, const Position& point);
  absl::StatusOr<int64_t> Revision();
  // Whether etcd is known to have been compacted beyond it.
  bool HasForgotten(int64_t revision);

  Etcd& etcd() { return *etcd_; }
  CommitObjects& objects() { return objects_; }

 private:
  EtcdJournal(std::unique_ptr<Etcd> etcd, std::string prefix)
      : etcd_(std::move(etcd)), prefix_(std::move(prefix)) {}

  etcd::Operation Get(const std::string& key, const std::string& end = "") const;
  etcd::Operation Put(const std::string& key, const std::string& value) const;
  etcd::Operation Erase(const std::string& key, const std::string& end = "") const;
  etcd::Compare Has(const std::string& key, const std::string& value) const;

  const std::unique_ptr<Etcd> etcd_;
  const std::string prefix_;
  CommitObjects objects_;
  std::atomic<size_t> entries_in_read_ = 1;  // As many as the link carries in time.
};

}  // namespace weir::cluster

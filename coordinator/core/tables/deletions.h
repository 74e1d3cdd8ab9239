#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "coordinator/core/tables/records.h"

namespace weir::core {

// The finished jobs that are to be removed, once their work has ended and their children have been
// seen to. operating/delete.cc works through them.
class Deletions {
 public:
  // What the jobs of one command share, so that it can wait for its own. A job that several
  // commands have deleted is in the batch of each.
  using Batch = uint64_t;

  explicit Deletions(Records& records) : records_(records) {}

  void Load();

  void Add(uint64_t id, std::span<const Batch> batches);
  bool Has(uint64_t id) const { return !turns_.empty() && records_.Has(Table::kDeleting, id); }
  std::vector<Batch> BatchesOf(uint64_t id) const;
  uint64_t LeftOf(Batch batch) const { return left_.contains(batch) ? left_.at(batch) : 0; }
  size_t size() const { return turns_.size(); }

  Time NextDeadline() const { return turns_.empty() ? kNever : turns_.begin()->first; }
  // Takes the turn of the job that is due first, and keeps it until one of the other two.
  uint64_t Current();
  void PutOff(Time until) { turns_.emplace(until, EndTurn()); }
  void Done();

  // How far the walk through the current job's links has come.
  struct Cursor {
    uint32_t wait = 1;
    uint32_t position = 0;
  };
  Cursor cursor;

 private:
  uint64_t EndTurn();
  void Uncount(Batch batch);

  Records& records_;
  absl::btree_set<std::pair<Time, uint64_t>> turns_;
  std::optional<std::pair<Time, uint64_t>> turn_;
  std::map<Batch, uint64_t> left_;
};

}  // namespace weir::core

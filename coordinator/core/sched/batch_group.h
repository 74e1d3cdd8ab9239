#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "common/batch_settings.h"
#include "coordinator/core/sched/lane.h"
#include "coordinator/core/tables/budget.h"

namespace weir::core {

// The jobs that may share a batch. Their lanes claim the same buckets and ask the same of a worker,
// but may differ in weights and in tenants.
//
// The scheduler chooses the *front* job of a batch, so no job starves. The others come from the
// next kBatchesAhead batches' worth, where tenants take turns within each priority. Of those, the
// highest priority goes first, and then the nearest in weight to the front job, which saves
// padding.
class BatchGroup {
 public:
  // A job's ticket, for as long as the scheduler has it.
  void Add(Lane& lane, const Ticket& ticket);
  void Remove(const Lane& lane, const Ticket& ticket);
  bool HasTickets() const { return !shares_.empty(); }

  struct Rules {
    size_t max_jobs = 0;
    const BatchSettings& settings;
    Budget& budget;  // It is charged, but a batch is chosen whole.
    // How many jobs the ticket's tenant has in each of its turns.
    absl::FunctionRef<uint32_t(const Ticket&)> tenant_weight;
    // Asked last, so the ticket joins if it says yes.
    absl::FunctionRef<bool(const Ticket&)> admits;
  };
  // The tickets to grant together with `front`, which can start now. The caller must then Remove
  // them. It takes time in proportion to the size of a batch, however many jobs and lanes there
  // are.
  std::vector<LaneTicket> Choose(const LaneTicket& front, const Rules& rules);

  // Jobs that wait for others to join them, and have no ticket yet.
  void StartGathering(const Lane& lane, uint64_t id);
  void StopGathering(const Lane& lane, uint64_t id);
  const absl::btree_set<uint64_t>& gathering() const { return gathering_; }
  // From 0 to 1: how much of a batch they come to.
  double Gathered(const BatchSettings& settings) const;

 private:
  using Turn = std::pair<int64_t, uint64_t>;  // The priority negated, and a number that rises.
  // One tenant's tickets of one priority.
  struct Share {
    Turn turn;
    absl::btree_map<Ticket, Lane*, Lane::ByRank> tickets;
  };

  Share& ShareOf(const Lane& lane, const Ticket& ticket);
  void MoveToBack(Share& share, int32_t priority);
  // For as long as `visit` returns true.
  void VisitInTurns(const Rules& rules, absl::FunctionRef<bool(const LaneTicket&)> visit) const;

  std::map<std::tuple<std::string, int32_t>, Share, std::less<>> shares_;
  absl::btree_map<Turn, const Share*> by_turn_;
  uint64_t last_turn_ = 0;
  size_t tickets_ = 0;
  absl::btree_set<uint64_t> gathering_;
  std::map<std::string, uint64_t> gathered_weights_;  // By pool.
};

// 0 if the lane does not claim it.
uint32_t WeightOn(const Lane& lane, const Bucket& bucket);
// Of all its keys together.
uint64_t WeightOn(const Lane& lane, const std::string& pool);

// From 0 to 1: how near a batch comes to `max` or to a `max_weight`, whichever is nearest.
double FillOf(const BatchSettings& settings, size_t jobs,
              absl::FunctionRef<uint64_t(const std::string& pool)> weight_on);

}  // namespace weir::core

#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "coordinator/core/sched/caches.h"
#include "coordinator/core/sched/offers.h"

namespace weir::core {

// Which workers can take a grant, and which of them should. It knows workers and tickets by their
// ids. Nothing here is stored, so every worker starts with a clean record.
//
// While a type has a worker that is not suspect, its suspects get no retries and are asked last,
// and those that are benched get only probes. If all are suspect then none is held back, because
// the fault is more likely in the jobs or behind them. For a job that needs a worker which
// announces waits, only those count.
class Slots {
 public:
  explicit Slots(const Time& now) : now_(now), caches_(*this, now) {}

  Caches& caches() { return caches_; }
  const Caches& caches() const { return caches_; }

  Handle<TypeSlots> Use(const SlotsKey& key);
  void SetPaused(std::set<std::string> types);

  // A worker serves its types from Join until Leave. These ignore one that does not. It must be
  // connected to caches() all that time.
  void Join(uint64_t worker, const SlotsKey& key, bool waits);
  void Leave(uint64_t worker);
  void SetUse(uint64_t worker, SlotUse use);
  // These workers take only tickets that run alone, and so come to be idle.
  void SetReserved(std::set<uint64_t> workers);
  bool IsReserved(uint64_t worker) const {
    return !reserved_.empty() && reserved_.contains(worker);
  }
  uint32_t FreeOf(uint64_t worker) const;
  // Null unless it serves the type.
  Offer* OfferOf(uint64_t worker, const TypeSlots* type) const;
  bool Serves(uint64_t worker, const TypeSlots* type) const;
  // Whether it gets nothing of that type but probes.
  bool IsBenched(uint64_t worker, const std::string& type) const;

  // The worker that should have the ticket, which prefers one that has not failed it. The type must
  // have a free slot.
  uint64_t Choose(const TypeSlots& type, Demand demand, uint64_t ticket) const;
  // Fills a slot. A message costs far more than a quick job, so the worker stays the first choice
  // until it is full or has about a millisecond of work. Call FinishFilling after the last grant.
  void Fill(uint64_t worker, const TypeSlots& type);
  void FinishFilling();

  // How an attempt ended. `last` says that the ticket gets no more.
  void OnSuccess(uint64_t worker, TypeSlots& type, uint64_t ticket);
  void OnFailure(uint64_t worker, TypeSlots& type, uint64_t ticket, bool last);
  void OnOtherEnding(uint64_t worker, const TypeSlots& type);
  // How long it took, if the worker said.
  static void NoteWork(TypeSlots& type, std::optional<Duration> work);

  // Whether a worker has failed the ticket. That is remembered until Forget.
  bool IsRetry(uint64_t ticket) const { return failures_.contains(ticket); }
  void Forget(uint64_t ticket) { failures_.erase(ticket); }
  size_t retries() const { return failures_.size(); }

  Time NextDeadline() const { return std::min(probes_.Next(), caches_.NextDeadline()); }
  void Advance();

 private:
  friend class Caches;
  friend class TypeSlots;

  struct Failure {
    uint64_t worker = 0;
    uint64_t record = 0;  // The id of its Health at the time.
  };

  std::span<const std::unique_ptr<Offer>> OffersOf(uint64_t worker) const;
  uint32_t BusyOf(const Offer& offer) const;
  void SetStanding(Offer& offer, bool suspect, int workers_change = 0);
  void List(Offer& offer);

  const Time& now_;
  std::map<SlotsKey, std::unique_ptr<TypeSlots>> types_;
  Caches caches_;
  std::set<std::string> paused_;
  std::set<uint64_t> reserved_;
  absl::flat_hash_map<uint64_t, std::vector<std::unique_ptr<Offer>>> offers_;  // By worker.
  std::map<uint64_t, absl::InlinedVector<Failure, 1>> failures_;               // By ticket.
  Timers<Offer> probes_;
  uint64_t last_id_ = 0;  // Of offers and of their records.

  struct Filling {
    const Offer* offer = nullptr;
    uint32_t grants = 0;
    std::chrono::duration<double> work{};
  } filling_;
};

}  // namespace weir::core

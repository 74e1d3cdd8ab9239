#pragma once

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "common/clock.h"
#include "coordinator/cluster/entries.h"

namespace weir::cluster {

// How recently a leader knew that no replica had claimed a later term. It learns that from an
// append that succeeds, or from every other replica on the roster. docs/architecture.md has the
// argument. Thread-safe.
class Tenure {
 public:
  explicit Tenure(std::string address) : address_(std::move(address)) {}

  // From the Leader.
  void OnAppending(const Position& next, Time now);
  void OnAppended(Time began);
  // If not, a failing append is given up, and the term with it.
  bool ShouldRetry(Time now) const;

  // Whether etcd is slow enough that the others must be asked.
  bool ShouldAsk(Time now) const;
  // The replicas that could claim the next term. Empty if it can't name them all.
  std::vector<std::string> rivals() const;
  void OnAnswers(Time asked_at, const std::vector<store::Answer>& answers, Time now);

  // A heartbeat that arrived before this time may be answered.
  Time confirmed_at() const;
  // Also after an append that was given up.
  bool IsAppending() const;

 private:
  std::vector<std::string> RivalsLocked() const;

  const std::string address_;
  mutable std::mutex mutex_;
  // Unless it has been deposed, the journal's head is one of these.
  Position last_;
  Position next_;
  Time confirmed_at_;
  Time asked_at_;
  Time give_up_at_ = kNever;
  bool deposed_ = false;
};

}  // namespace weir::cluster

#pragma once

#include <deque>
#include <utility>

#include "common/clock.h"
#include "common/limits.h"
#include "coordinator/core/tables/tenants.h"

namespace weir::core {

// A job has come into a state.
struct StateChange {
  uint64_t job_id = 0;
  Time at;
  Handle<Type> type;
  Handle<Tenant> tenant;
  uint32_t attempts = 0;
  v1::Job::State state{};
};

// The last changes of all jobs, numbered in order, while somebody watches by a filter. They are not
// stored.
class RecentChanges {
 public:
  explicit RecentChanges(const Time& now) : now_(now) {}

  // Tells one run of numbers from another. It is 0 while none are kept.
  uint64_t series() const { return series_; }
  // Changes are kept until this time. `series` is used if none were.
  void KeepUntil(Time until, uint64_t series) {
    if (series_ == 0) series_ = series | 1;
    keep_until_ = until;
  }
  void DropIfUnwanted() {
    if (series_ == 0 || now_ < keep_until_) return;
    series_ = 0;
    first_ = end();
    changes_ = {};
  }

  void Add(StateChange change) {
    changes_.push_back(std::move(change));
    if (changes_.size() <= kMaxKeptChanges) return;
    changes_.pop_front();
    ++first_;
  }

  // Whether there have been any since the last call.
  bool TakeNews() { return std::exchange(told_, end()) != end(); }

  uint64_t first() const { return first_; }
  uint64_t end() const { return first_ + changes_.size(); }
  const StateChange& operator[](uint64_t number) const { return changes_[number - first_]; }

 private:
  const Time& now_;
  uint64_t series_ = 0;
  Time keep_until_;
  uint64_t first_ = 0;
  uint64_t told_ = 0;
  std::deque<StateChange> changes_;
};

}  // namespace weir::core

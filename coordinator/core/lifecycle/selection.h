// The jobs that a filter selects, which List, Count, Cancel, Retry and Watch all go by.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

// What may be spent on one page.
class Effort {
 public:
  // What it costs to read a job, where looking at one in memory costs 1.
  static constexpr size_t kRead = 100;

  void Spend(size_t work, size_t bytes = 0) {
    work_ += work;
    bytes_ += bytes;
  }
  bool IsSpent() const { return work_ >= kRead * kMaxScanRows || bytes_ > kMaxScanBytes; }

 private:
  size_t work_ = 0;
  size_t bytes_ = 0;
};

// Where a walk through the jobs goes on, as its page token has it.
struct Bookmark {
  static absl::StatusOr<Bookmark> Of(const Context& c, const std::string& page_token);
  // Empty if `below` is 0.
  std::string Token() const;

  uint64_t below = UINT64_MAX;
  Time began;
};

absl::Status CheckFilter(const v1::Filter& filter);

class Selection {
 public:
  // Of the jobs that `key` owns. It refers to all its arguments.
  Selection(const Context& context, const v1::Confinement& key, const v1::Filter& filter,
            Effort& effort);

  // Visits those below an id, newest first, until the effort is spent or `take` has returned false.
  // Returns the id to go on below, or 0 if no job is left. `take` must change nothing.
  using Taker = absl::FunctionRef<bool(uint64_t id, v1::Job::State state)>;
  uint64_t Walk(uint64_t below, Taker take) const;

  // The job's state, if it is selected.
  std::optional<v1::Job::State> Match(uint64_t id) const;
  // The two halves of that, for a job that has since changed. Only the second needs the job itself,
  // which is null if it has been swept.
  bool MayMatch(const StateChange& change) const;
  bool MatchesRest(const v1::Job* job) const;

 private:
  bool WantsState(v1::Job::State state) const;
  bool WantsOwner(std::string_view type, std::string_view tenant) const;
  bool WantsTime(Time submitted_at) const;
  bool WantsSpec(const v1::JobSpec& spec) const;
  bool NeedsSpec() const;
  std::optional<v1::Job::State> Match(uint64_t id, const Job* job) const;
  void VisitCandidates(uint64_t below, absl::FunctionRef<bool(uint64_t, const Job*)> visit) const;

  const Context& c_;
  const v1::Confinement& key_;
  const v1::Filter& filter_;
  Effort& effort_;
  const bool only_unfinished_;
  const uint64_t min_id_;
  const uint64_t max_id_;
};

}  // namespace weir::core

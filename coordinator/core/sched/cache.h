#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "common/clock.h"
#include "common/resources.h"

namespace weir::core {

// What one worker will have loaded once it has acted on its grants. It unloads as workers do, and
// the worker's reports correct it.
class Cache {
 public:
  using Needed = std::span<const Resource>;

  struct Entry {
    uint32_t size = 0;
    uint32_t grants = 0;  // That use it.
    uint64_t used = 0;    // Higher is more lately.
  };
  // It lasts until the worker has loaded the resource.
  struct Failure {
    std::string error;
    Time barred_until;
    Duration bar{};
  };

  // A worker that does not report is taken to have whatever it is granted.
  Cache(uint32_t capacity, bool reports) : capacity_(capacity), reports_(reports) {}

  // With no capacity, it holds one job's resources at a time.
  uint32_t capacity() const { return capacity_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  const std::map<std::string, Failure>& failures() const { return failures_; }

  bool CanHold(uint64_t size) const { return capacity_ == 0 || size <= capacity_; }
  bool Has(Needed needed) const;
  // Beside those of the running jobs.
  bool Fits(Needed needed) const;
  // Without unloading anything.
  bool HasRoomFor(Needed needed) const;
  uint64_t SizeToLoad(Needed needed) const;
  // Whether the worker has yet to say that it has loaded it.
  bool Awaits(const std::string& name) const { return reports_ && !reported_.contains(name); }
  // The first such, or null.
  const Resource* FirstAwaited(Needed needed) const;
  bool IsLoading() const;
  bool IsInUse() const { return in_use_ > 0; }
  // Of these, the one that is barred for longest. Null if none has failed.
  const Failure* FailureOf(Needed needed) const;
  bool IsBarred(Needed needed, Time now) const {
    const Failure* failure = FailureOf(needed);
    return failure != nullptr && failure->barred_until > now;
  }
  Time NextEndOfBar(Time now) const;

  // A grant begins and ends.
  void Take(Needed needed);
  void Release(Needed needed);
  // `loaded` has the least lately used first.
  void Report(Needed loaded);
  void OnFailure(const std::string& name, std::string error, Time now);
  void OnSuccess(Needed needed);

 private:
  void Erase(const std::string& name);
  void MakeRoom();

  const uint32_t capacity_;
  const bool reports_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> reported_;
  std::map<std::string, Failure> failures_;
  uint64_t size_ = 0;
  uint64_t size_in_use_ = 0;
  size_t in_use_ = 0;
  uint64_t uses_ = 0;
};

}  // namespace weir::core

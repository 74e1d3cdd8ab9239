#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace weir {

// Bounds how many of something are open, in all and for each owner. Thread-safe.
class Quota {
 public:
  // It counts while it lives, and must not outlast the Quota.
  using Place = std::shared_ptr<void>;

  Quota(size_t most, size_t most_for_each) : most_(most), most_for_each_(most_for_each) {}

  // Null if there is no room.
  Place Take(const std::string& owner) {
    const std::lock_guard lock(mutex_);
    if (taken_ >= most_ || owners_[owner] >= most_for_each_) return nullptr;
    ++taken_;
    ++owners_[owner];
    return {this, [owner](Quota* quota) { quota->GiveBack(owner); }};
  }

 private:
  void GiveBack(const std::string& owner) {
    const std::lock_guard lock(mutex_);
    --taken_;
    if (--owners_[owner] == 0) owners_.erase(owner);
  }

  const size_t most_;
  const size_t most_for_each_;
  std::mutex mutex_;
  size_t taken_ = 0;
  std::map<std::string, size_t> owners_;
};

}  // namespace weir

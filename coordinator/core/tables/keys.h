#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "coordinator/core/tables/digest.h"

namespace weir::core {

class Grant;
class Job;

// The keys that are in use. A key has at most one grant, which is what keeps its jobs from running
// at once, and at most one job that is not running. It has no records: it follows from the jobs
// and the grants.
//
// Behind a long backlog a key is far from the processor's cache, and each job needs its key three
// times. So this is a hash table with linear probing, in which Prefetch can fetch the entry itself.
class Keys {
 public:
  struct Use {
    bool empty() const { return grant == nullptr && waiting == nullptr; }

    Grant* grant = nullptr;
    Job* waiting = nullptr;
  };

  Use Of(const Digest& key) const { return entries_[PlaceOf(key)].use; }

  // Each returns how the key was used before.
  Use SetWaiting(const Digest& key, Job& job) {
    Use& use = Add(key);
    return std::exchange(use, {use.grant, &job});
  }
  Use ClearWaiting(const Digest& key) { return Clear(key, &Use::waiting); }
  // The key's waiting job, if it has one, is the one that is granted.
  Use SetGrant(const Digest& key, Grant& grant) { return std::exchange(Add(key), {&grant}); }
  Use ClearGrant(const Digest& key) { return Clear(key, &Use::grant); }

  size_t size() const { return size_; }
  void Reserve(size_t keys) {
    if (4 * keys > 3 * entries_.size()) Grow(std::bit_ceil(4 * keys / 3 + 1));
  }
  // Several that are asked for together arrive in about the time of one.
  void Prefetch(const Digest& key) const {
    const size_t home = HomeOf(key);
    for (const size_t place : {home, Next(Next(home))}) __builtin_prefetch(&entries_[place]);
    asm volatile("");  // Or GCC sees no effect in a function that only prefetches, and drops it.
  }

 private:
  struct alignas(32) Entry {
    Digest key{};
    Use use;
  };

  size_t HomeOf(const Digest& key) const { return absl::Hash<uint64_t>()(key[0] ^ key[1]) & mask_; }
  size_t Next(size_t place) const { return (place + 1) & mask_; }

  // Of the key's entry, or of the empty one that it would take.
  size_t PlaceOf(const Digest& key) const {
    const auto is_other = [&](const Entry& entry) {
      return !entry.use.empty() && (entry.key[0] != key[0] || entry.key[1] != key[1]);
    };
    size_t place = HomeOf(key);
    while (is_other(entries_[place])) place = Next(place);
    return place;
  }

  Use& Add(const Digest& key) {
    Reserve(size_ + 1);
    Entry& entry = entries_[PlaceOf(key)];
    size_ += entry.use.empty() ? 1 : 0;
    entry.key = key;
    return entry.use;
  }

  void Grow(size_t places) {
    mask_ = places - 1;
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(mask_ + 1))) {
      if (!entry.use.empty()) entries_[PlaceOf(entry.key)] = entry;
    }
  }

  template <typename User>
  Use Clear(const Digest& key, User* Use::* user) {
    size_t gap = PlaceOf(key);
    const Use before = entries_[gap].use;
    entries_[gap].use.*user = nullptr;
    if (!entries_[gap].use.empty()) return before;
    --size_;
    // No entry may have a gap between its home and itself.
    for (size_t place = Next(gap); !entries_[place].use.empty(); place = Next(place)) {
      if (((place - HomeOf(entries_[place].key)) & mask_) < ((place - gap) & mask_)) continue;
      entries_[gap] = std::exchange(entries_[place], {});
      gap = place;
    }
    return before;
  }

  size_t mask_ = 7;
  std::vector<Entry> entries_ = std::vector<Entry>(mask_ + 1);
  size_t size_ = 0;
};

}  // namespace weir::core

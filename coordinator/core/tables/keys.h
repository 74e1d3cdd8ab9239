#pragma once

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "coordinator/core/tables/digest.h"

namespace weir::core {

class Grant;
class Job;

// The keys that are in use. A key has at most one grant, which is what keeps its jobs from running
// at once, and at most one job that is not running. It has no records: it follows from the jobs
// and the grants.
class Keys {
 public:
  struct Use {
    Grant* grant = nullptr;
    Job* waiting = nullptr;
  };

  // Both are null for a key that is not in use.
  Use Of(const Digest& key) const {
    const auto found = keys_.find(key);
    return found == keys_.end() ? Use() : found->second;
  }

  // Each returns how the key was used before.
  Use SetWaiting(const Digest& key, Job& job) {
    Use& use = keys_[key];
    return std::exchange(use, {use.grant, &job});
  }
  Use ClearWaiting(const Digest& key) { return Clear(key, &Use::waiting); }
  // The key's waiting job, if it has one, is the one that is granted.
  Use SetGrant(const Digest& key, Grant& grant) { return std::exchange(keys_[key], {&grant}); }
  Use ClearGrant(const Digest& key) { return Clear(key, &Use::grant); }

  size_t size() const { return keys_.size(); }
  void Reserve(size_t keys) { keys_.reserve(keys); }
  // Behind a long backlog a key is far from the processor's cache. Several that are asked for
  // together arrive in about the time of one.
  void Prefetch(const Digest& key) const { keys_.prefetch(key); }

 private:
  template <typename User>
  Use Clear(const Digest& key, User* Use::* user) {
    const auto found = keys_.find(key);
    const Use before = found->second;
    found->second.*user = nullptr;
    if (found->second.grant == nullptr && found->second.waiting == nullptr) keys_.erase(found);
    return before;
  }

  absl::flat_hash_map<Digest, Use> keys_;
};

}  // namespace weir::core

#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/btree_map.h"
#include "common/clock.h"
#include "coordinator/core/tables/btrees.h"

namespace weir::core {

// What an owner keeps, as its member `timer`, so that Timers can find it. The id is unique among
// owners of one kind, and orders those that are due together.
class Timer {
 public:
  explicit Timer(uint64_t id) : id_(id) {}

  uint64_t id() const { return id_; }
  Time due() const { return due_; }

 private:
  template <typename Owner>
  friend class Timers;

  uint64_t id_;
  Time due_ = kNever;
};

// One timer for each owner, in order of time. An owner's must be cleared before the owner goes.
template <typename Owner>
class Timers {
 public:
  void Set(Owner& owner, Time due) {
    Timer& timer = owner.timer;
    if (due == timer.due_) return;
    if (timer.due_ != kNever) EraseFromFront(owners_, {timer.due_, timer.id_});
    timer.due_ = due;
    if (due != kNever) owners_.insert(owners_.end(), {{due, timer.id_}, &owner});
  }

  void Clear(Owner& owner) { Set(owner, kNever); }

  Time Next() const { return owners_.empty() ? kNever : owners_.begin()->first.first; }

  // Clears and returns the earliest timer's owner, if it is due.
  Owner* PopDue(Time now) {
    if (Next() > now) return nullptr;
    auto* owner = static_cast<Owner*>(owners_.begin()->second);
    Clear(*owner);
    return owner;
  }

 private:
  // Without the owner's type, so that the compiler makes one B-tree for all kinds of timer.
  absl::btree_map<std::pair<Time, uint64_t>, void*> owners_;
};

}  // namespace weir::core

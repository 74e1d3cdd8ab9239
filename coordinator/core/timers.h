#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/btree_map.h"
#include "common/clock.h"
#include "coordinator/core/btrees.h"

namespace weir::core {

// One timer for each owner, which has a unique `id` and a `due` that only this class changes.
// An owner's timer must be cleared before the owner goes.
template <typename Owner>
class Timers {
 public:
  void Set(Owner& owner, Time due) {
    if (due == owner.due) return;
    if (owner.due != kNever) EraseFromFront(owners_, {owner.due, owner.id});
    owner.due = due;
    if (due != kNever) owners_.insert(owners_.end(), {{due, owner.id}, &owner});
  }

  void Clear(Owner& owner) { Set(owner, kNever); }

  Time Next() const { return owners_.empty() ? kNever : owners_.begin()->first.first; }

  // Clears and returns the earliest timer's owner, if it is due.
  Owner* PopDue(Time now) {
    if (Next() > now) return nullptr;
    Owner* owner = owners_.begin()->second;
    Clear(*owner);
    return owner;
  }

 private:
  absl::btree_map<std::pair<Time, uint64_t>, Owner*> owners_;
};

}  // namespace weir::core

#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace weir::core {

class Sleeper;

// Those that a bucket, a pool or a type's slots have refused, and that want to know when it may
// have room again.
class WaitList {
 public:
  // Empties the list.
  void WakeAll();

 private:
  friend class Sleeper;
  std::vector<Sleeper*> sleepers_;
};

// Something that can be on one WaitList, which must outlive its sleep.
class Sleeper {
 public:
  Sleeper() = default;
  Sleeper(const Sleeper&) = delete;
  Sleeper& operator=(const Sleeper&) = delete;
  virtual ~Sleeper() { Leave(); }

  bool asleep() const { return list_ != nullptr; }

  void SleepOn(WaitList& list) {
    Leave();
    list_ = &list;
    place_ = list.sleepers_.size();
    list.sleepers_.push_back(this);
  }

  void Wake() {
    Leave();
    OnWake();
  }

 private:
  // It must only take note. The scheduler looks again when it next decides.
  virtual void OnWake() = 0;

  void Leave() {
    if (list_ == nullptr) return;
    std::vector<Sleeper*>& others = std::exchange(list_, nullptr)->sleepers_;
    others[place_] = others.back();
    others[place_]->place_ = place_;
    others.pop_back();
  }

  WaitList* list_ = nullptr;
  size_t place_ = 0;
};

inline void WaitList::WakeAll() {
  while (!sleepers_.empty()) sleepers_.back()->Wake();
}

}  // namespace weir::core

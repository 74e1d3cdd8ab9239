#pragma once

#include <functional>
#include <string_view>

#include "tests/sim/testbed.h"

namespace weir::sim {

// What goes wrong with the machines and the network during the storm.
class Faults {
 public:
  explicit Faults(Testbed& bed) : bed_(bed) {}

  void Scatter();
  // Of the coordinator, now, and perhaps of a worker with it.
  void Crash();
  // How far the wall clock may have gone back.
  Duration set_back() const { return set_back_; }

 private:
  // As Testbed::Sometimes, to any worker or holder.
  void Befall(std::string_view name, uint32_t most, const std::function<void(Worker&)>& fault);

  Testbed& bed_;
  World& world_ = bed_.world;
  Host& host_ = *bed_.host;
  Duration set_back_{};
};

}  // namespace weir::sim

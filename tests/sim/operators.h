#pragma once

#include <set>
#include <string>
#include <utility>

#include "tests/sim/testbed.h"

namespace weir::sim {

// Those who pause, change limits and configs, and set schedules.
class Operators {
 public:
  explicit Operators(Testbed& bed) : bed_(bed) {}

  // During the storm.
  void ScatterPauses();
  void ScatterChanges();
  void ScatterSchedules();
  // After it, so that every job can run.
  void UndoChanges();
  // They first tick for a while with nothing going wrong.
  void EndSchedules();

 private:
  void Control(const char* name, v1::ControlScheduleRequest::Action action);

  Testbed& bed_;
  World& world_ = bed_.world;
  Menu& menu_ = bed_.menu;
  Host& host_ = *bed_.host;
  std::set<std::pair<std::string, std::string>> changed_;  // Pools and their keys.
};

}  // namespace weir::sim

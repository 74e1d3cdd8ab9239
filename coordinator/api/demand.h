#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "weir/v1/admin.pb.h"

namespace weir::api {

// The figure by which an autoscaler sizes a group of workers. Thread-safe.
//
// A group is known by one of its types. An app's other types are learned from its workers, and
// remembered for as long as the autoscaler keeps asking, so also while it runs none.
class Demand {
 public:
  // The usable slots of `type`, and with `app` those of the app's other types too. An app with no
  // worker gets at least 1 while jobs wait that no group is known to serve: they may be its own.
  // So does a group whose jobs fit no worker. Otherwise its last worker would be stopped and
  // started over and over, and a group of larger workers would never start.
  uint64_t UsableSlots(const v1::StatsResponse& stats, const std::string& type, bool app);

 private:
  struct Group {
    std::set<std::string> types;
    std::chrono::steady_clock::time_point asked_at;
  };

  [[nodiscard]] bool InAnyGroup(const std::string& type) const;

  std::mutex mutex_;
  std::map<std::pair<std::string, bool>, Group> groups_;
};

}  // namespace weir::api

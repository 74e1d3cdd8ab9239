#pragma once

#include <list>
#include <string>
#include <thread>
#include <vector>

#include "coordinator/coordinator.h"

namespace weir::cli {

// An etcd and some coordinators as child processes, for `weir dev`. One that dies is started again.
class LocalCluster {
 public:
  ~LocalCluster();

  // Each replica's ports are 10 above the last one's.
  absl::Status Start(const Coordinator::Options& options, uint32_t replicas);

  const std::string& addresses() const { return addresses_; }

 private:
  void Keep(std::string name, std::vector<std::string> command);

  std::string addresses_;
  std::list<std::jthread> children_;
};

}  // namespace weir::cli

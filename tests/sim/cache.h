// What a simulated worker process has loaded. It does what workers.proto asks of one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/resources.h"
#include "tests/sim/world.h"
#include "weir/v1/workers.pb.h"

namespace weir::sim {

class WorkerCache {
 public:
  WorkerCache(World& world, uint32_t capacity) : world_(world), capacity_(capacity) {}

  struct Progress {
    bool ready = false;
    std::string failed;  // The resource, if one has.
  };
  // Call it until the grant is ready or has failed. It waits for room, and loads in order.
  Progress Load(uint64_t token, const Resources& needed);
  // Its work has ended. A load that nobody else waits for is given up.
  void Release(uint64_t token);
  Time NextLoadEnds() const;
  // If anything has changed since the last.
  std::optional<v1::Loaded> TakeReport();

 private:
  struct Entry {
    Resource resource;
    bool ready = false;
    Duration takes{};
    Time ends_at = kNever;  // While it loads.
    bool fails = false;
  };

  bool MakeRoom(const Resources& needed);
  bool IsUsed(const std::string& name) const;
  std::vector<Entry>::iterator Find(const std::string& name);

  World& world_;
  const uint32_t capacity_;
  // In a quarter of workers, every load of this one fails until the faults end.
  const std::string broken_ = world_.OneIn(4) ? world_.Pick(std::vector{"a", "b"}) : "";
  std::vector<Entry> entries_;           // Least lately used first.
  std::map<uint64_t, Resources> users_;  // By token, once they have room.
  std::optional<v1::Loaded> report_;
};

}  // namespace weir::sim

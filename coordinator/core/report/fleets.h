// How many workers it would take to hold the resources of all running and waiting jobs at once.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "coordinator/core/report/backlog.h"

namespace weir::core {

// The workers that serve the same types, and so take turns with the same resources.
struct Fleet {
  // More workers would end its swapping.
  bool IsShort() const { return needed > workers; }

  std::vector<const Type*> types;  // In order of name.
  bool shared = true;              // They are not one tenant's own.
  size_t workers = 0;
  // The most that one of them has.
  uint32_t slots = 0;
  uint32_t capacity = 0;

  uint64_t size = 0;  // Of the resources of its running and waiting jobs.
  size_t needed = 0;  // Workers like the largest. It may be a little too high.
};

class Fleets {
 public:
  Fleets(const Context& c, const std::vector<Backlog>& backlogs);

  const std::deque<Fleet>& all() const { return all_; }
  // Null if the lane has no resources or no worker.
  const Fleet* Of(const Lane& lane) const { return Find(lane); }

 private:
  Fleet* Find(const Lane& lane) const;

  std::deque<Fleet> all_;
  std::map<uint64_t, Fleet*> by_worker_;
};

}  // namespace weir::core

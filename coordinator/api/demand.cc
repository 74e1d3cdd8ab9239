#include "coordinator/api/demand.h"

#include <algorithm>

#include "common/limits.h"

namespace weir::api {
namespace {

// After this long without a question, a group's autoscaler is taken to be gone.
constexpr std::chrono::minutes kForgetGroupAfter(5);

// Empty if no worker serves `type`.
std::set<std::string> TypesServedWith(const v1::StatsResponse& stats, const std::string& type) {
  std::set<std::string> types;
  for (const v1::WorkerStats& worker : stats.workers()) {
    if (std::ranges::count(worker.types(), type) > 0) {
      types.insert(worker.types().begin(), worker.types().end());
    }
  }
  return types;
}

}  // namespace

uint64_t Demand::UsableSlots(const v1::StatsResponse& stats, const std::string& type, bool app) {
  std::set<std::string> served = app ? TypesServedWith(stats, type) : std::set{type};
  const bool known = !served.empty();
  const auto now = std::chrono::steady_clock::now();

  const std::lock_guard lock(mutex_);
  std::erase_if(groups_,
                [&](const auto& each) { return now - each.second.asked_at > kForgetGroupAfter; });
  if (groups_.size() > 2 * kMaxTypes) groups_.clear();  // Callers can make up names.
  Group& group = groups_[{type, app}];
  group.asked_at = now;
  if (known) group.types = std::move(served);
  group.types.insert(type);

  uint64_t slots = 0;
  bool unclaimed = false;
  bool oversized = false;
  for (const v1::TypeStats& each : stats.types()) {
    if (group.types.contains(each.name())) {
      slots += each.usable_slots();
      oversized |= each.oversized() > 0;
    } else if (!known && !unclaimed && each.usable_slots() > 0 && each.workers() == 0) {
      unclaimed = !InAnyGroup(each.name());
    }
  }
  return std::max<uint64_t>(slots, unclaimed || oversized ? 1 : 0);
}

bool Demand::InAnyGroup(const std::string& type) const {
  return std::ranges::any_of(groups_,
                             [&](const auto& each) { return each.second.types.contains(type); });
}

}  // namespace weir::api

#include "tests/sim/capacity.h"

#include <algorithm>
#include <map>
#include <string>

#include "tests/sim/evidence.h"
#include "tests/sim/menu.h"

namespace weir::sim {
namespace {

bool Fits(uint32_t capacity, const Resources& job, const std::vector<Resources>& beside,
          uint32_t disputed_size) {
  std::map<std::string, uint32_t> all;
  const auto add = [&](const Resources& resources) {
    for (const auto& [name, size] : resources) all[name] = name == kDisputed ? disputed_size : size;
  };
  std::ranges::for_each(beside, add);
  const size_t running = all.size();
  add(job);
  if (capacity == 0) return all.size() == std::max(running, job.size());
  if (beside.empty()) return SizeOf(job) <= capacity;
  uint64_t sum = 0;
  for (const auto& [name, size] : all) sum += size;
  return job.empty() || (SizeOf(job) <= capacity && sum <= capacity);
}

}  // namespace

bool MayFit(uint32_t capacity, const Resources& job, const std::vector<Resources>& beside) {
  return Fits(capacity, job, beside, kDisputedSizes.front());
}

bool MustFit(uint32_t capacity, const Resources& job, const std::vector<Resources>& beside) {
  return Fits(capacity, job, beside, kDisputedSizes.back());
}

void CheckCapacity(const v1::Hello& worker, uint64_t token, const Resources& job,
                   const std::vector<Resources>& beside) {
  Require(MayFit(worker.capacity(), job, beside), Rule::kLimitHolds,
          "token {} takes {} over its capacity of {}", token, worker.name(), worker.capacity());
}

void CheckResourcesIn(const v1::Grant& grant, const Resources& wanted) {
  Require(std::ranges::is_permutation(ParseResources(grant.resources()).value(), wanted),
          Rule::kLimitHolds, "token {} does not list the resources of its job", grant.token());
}

}  // namespace weir::sim

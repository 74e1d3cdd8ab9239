#include "coordinator/api/demand.h"

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

namespace weir::api {
namespace {

// From each type's usable slots, and each worker's types.
v1::StatsResponse StatsWith(const std::map<std::string, uint64_t>& usable,
                            const std::vector<std::vector<std::string>>& workers = {}) {
  v1::StatsResponse stats;
  std::map<std::string, uint32_t> serving;
  for (const std::vector<std::string>& types : workers) {
    stats.add_workers()->mutable_types()->Assign(types.begin(), types.end());
    for (const std::string& type : types) ++serving[type];
  }
  for (const auto& [name, slots] : usable) {
    v1::TypeStats& type = *stats.add_types();
    type.set_name(name);
    type.set_usable_slots(slots);
    type.set_workers(serving[name]);
  }
  return stats;
}

TEST(Demand, JobsThatFitNoWorkerKeepOneButAddNone) {
  Demand demand;
  v1::StatsResponse stats = StatsWith({{"a", 0}}, {{"a"}});
  stats.mutable_types(0)->set_oversized(500);
  EXPECT_EQ(demand.UsableSlots(stats, "a", false), 1);
}

TEST(Demand, AnAppCountsAllOfItsTypesEvenWithNoWorker) {
  Demand demand;
  const std::map<std::string, uint64_t> usable = {{"parent", 1}, {"child", 20}, {"other", 300}};
  EXPECT_EQ(demand.UsableSlots(StatsWith(usable, {{"parent", "child"}, {"other"}}), "parent", true),
            21);
  EXPECT_EQ(demand.UsableSlots(StatsWith(usable), "parent", true), 21);
  EXPECT_EQ(demand.UsableSlots(StatsWith(usable, {{"parent", "child"}}), "parent", false), 1);
}

TEST(Demand, AnAppIsNotWokenForTheJobsOfOthers) {
  Demand demand;
  demand.UsableSlots(StatsWith({}, {{"b", "b_child"}}), "b", true);
  demand.UsableSlots(StatsWith({}), "command", false);
  const v1::StatsResponse stats =
      StatsWith({{"b_child", 5}, {"command", 5}, {"fixed", 5}, {"idle", 0}}, {{"fixed"}});
  EXPECT_EQ(demand.UsableSlots(stats, "a", true), 0);
}

TEST(Demand, AnUnknownTypeWakesAnAppUntilItsWorkerTells) {
  Demand demand;
  EXPECT_EQ(demand.UsableSlots(StatsWith({{"new", 9}}), "a", true), 1);
  EXPECT_EQ(demand.UsableSlots(StatsWith({{"new", 9}}, {{"a"}}), "a", true), 0);
  EXPECT_EQ(demand.UsableSlots(StatsWith({{"new", 9}}, {{"a", "new"}}), "a", true), 9);
}

TEST(Demand, ATypeCanMoveToAnotherApp) {
  Demand demand;
  demand.UsableSlots(StatsWith({}, {{"a", "moved"}}), "a", true);
  EXPECT_EQ(demand.UsableSlots(StatsWith({{"moved", 9}}, {{"a"}}), "a", true), 0);
  EXPECT_EQ(demand.UsableSlots(StatsWith({{"moved", 9}}), "b", true), 1);
}

}  // namespace
}  // namespace weir::api

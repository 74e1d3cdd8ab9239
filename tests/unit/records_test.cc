#include "coordinator/core/tables/records.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "tests/scenarios/memory_disk.h"

namespace weir::core {
namespace {

using Seen = std::vector<std::pair<std::string, std::string>>;

constexpr Table kTable = Table::kKeys;

Seen Scan(Records& records, const Range& range, size_t most) {
  Seen seen;
  records.Scan(kTable, range, [&](std::string_view row, std::string_view value) {
    seen.emplace_back(row, value);
    return seen.size() < most;
  });
  return seen;
}

Seen Scan(const std::map<std::string, std::string>& model, const Range& range, size_t most) {
  Seen seen(model.lower_bound(range.begin),
            range.end.empty() ? model.end() : model.lower_bound(range.end));
  if (range.backwards) std::ranges::reverse(seen);
  seen.resize(std::min(seen.size(), most));
  return seen;
}

// Each of four rows is on the disk or not, and is then left alone, written or deleted.
TEST(Records, ScansSeeEveryMixOfStoredAndChangedRows) {
  const std::vector<std::string> rows = {"a", "b", "c", "\xff"};
  for (int mix = 0; mix < 6 * 6 * 6 * 6; ++mix) {
    testing::MemoryDisk disk;
    Records records(disk);
    Records earlier(disk);
    std::map<std::string, std::string> model;
    for (int digits = mix; const std::string& row : rows) {
      const int fate = std::exchange(digits, digits / 6) % 6;
      if (fate >= 3) earlier.Put(kTable, row, model[row] = "old");
      if (fate % 3 == 1) records.Put(kTable, row, model[row] = "new");
      if (fate % 3 != 2) continue;
      records.Delete(kTable, row);
      model.erase(row);
    }
    disk.Commit(earlier.TakeChanges());

    for (const Range& range :
         {Range{}, Range{"", "", true}, Range{"b", "\xff"}, Range{"b", "\xff", true}}) {
      for (const size_t most : {1, 2, 9}) {
        ASSERT_EQ(Scan(records, range, most), Scan(model, range, most)) << "mix " << mix;
      }
    }
    ASSERT_EQ(records.Get(kTable, "b").value_or(""), model["b"]) << "mix " << mix;
  }
}

TEST(Records, AVisitorDoesNotSeeItsOwnChanges) {
  testing::MemoryDisk disk;
  Records records(disk);
  records.Put(kTable, "a", "1");
  records.Put(kTable, "c", "1");
  std::string seen;
  records.Scan(kTable, {}, [&](std::string_view row, std::string_view /*value*/) {
    seen += row;
    records.Put(kTable, "b", "2");
    records.Delete(kTable, "c");
    return true;
  });
  EXPECT_EQ(seen, "ac");
  EXPECT_EQ(Scan(records, {}, 9), (Seen{{"a", "1"}, {"b", "2"}}));
}

TEST(Records, NumberRowsSortAsNumbers) {
  EXPECT_LT(NumberRow(127), NumberRow(128));
  EXPECT_LT(NumberRow(255), NumberRow(256));
  EXPECT_EQ(NumberOf(NumberRow(UINT64_MAX - 1)), UINT64_MAX - 1);
}

}  // namespace
}  // namespace weir::core

#include "coordinator/cluster/trimming.h"

#include <gtest/gtest.h>

namespace weir::cluster {
namespace {

// Each entry takes one byte.
Position After(uint64_t index) {
  Position position;
  position.set_index(index);
  position.set_offset(index);
  return position;
}

store::Presence Stored(uint64_t index, bool seeding = false) {
  store::Presence member;
  *member.mutable_stored() = After(index);
  member.set_seeding(seeding);
  return member;
}

// Of a journal from 10 to 100.
uint64_t TrimmedTo(const std::vector<store::Presence>& members, uint64_t most_bytes) {
  return TrimPoint(members, After(10), After(100), most_bytes).index();
}

TEST(Trimming, WaitsForTheSlowestUntilTheJournalIsTooLarge) {
  EXPECT_EQ(TrimmedTo({Stored(100), Stored(90), Stored(20)}, 80), 20U);
  EXPECT_EQ(TrimmedTo({Stored(100), Stored(90), Stored(20)}, 79), 90U);
}

TEST(Trimming, KeepsWhatOnlyOneHasOnceThereIsASecond) {
  EXPECT_EQ(TrimmedTo({Stored(100)}, 5), 100U);
  EXPECT_EQ(TrimmedTo({Stored(100), Stored(20)}, 5), 20U);
  EXPECT_EQ(TrimmedTo({Stored(100), Stored(95, /*seeding=*/true)}, 5), 95U);
  EXPECT_EQ(TrimmedTo({Stored(100), Stored(20, /*seeding=*/true)}, 5), 100U);
}

TEST(Trimming, KeepsWhatASeedHasNotSpooledUntilTheJournalIsTooLarge) {
  const std::vector members = {Stored(100), Stored(90), Stored(80, /*seeding=*/true)};
  EXPECT_EQ(TrimmedTo(members, 20), 80U);
  EXPECT_EQ(TrimmedTo(members, 19), 90U);
}

}  // namespace
}  // namespace weir::cluster

// A seed fixes the commits and the dice. RocksDB's background threads take their turns with the
// dice as they come, so a failure may need --gtest_repeat to show again.
#include <rocksdb/env.h>

#include <atomic>
#include <cstdlib>
#include <iostream>

#include "common/log.h"
#include "coordinator/store/salvage.h"
#include "tests/store/power_cut_fs.h"
#include "tests/store/support.h"

namespace weir::testing {
namespace {

constexpr int kLives = 3;
constexpr int kCommitsInALife = 30;

struct Cut {
  Remains remains;
  int confirmed = 0;  // The commit after this one may have been under way.
};

// A store on the remains of a cut.
struct Machine {
  Machine(const Remains& remains, PowerCutFs::Options options)
      : env(rocksdb::NewCompositeEnv(
            std::make_shared<PowerCutFs>(temp / "data/weir-store", remains, std::move(options)))),
        store(Store::Open(temp / "data", {.env = env.get(), .table_buffer_bytes = 64 * kKiB})) {}

  TempFolder temp;
  std::unique_ptr<rocksdb::Env> env;
  absl::StatusOr<std::unique_ptr<Store>> store;
};

// Recovers, commits and stops, and returns the cuts that were made on the way.
std::vector<Cut> Live(const Cut& start, uint32_t seed, bool syncs_logs) {
  std::vector<Cut> cuts;
  std::atomic<int> confirmed = start.confirmed;
  {
    const auto on_cut = [&](Remains remains) {
      remains.garbled |= start.remains.garbled;
      cuts.push_back({std::move(remains), confirmed});
    };
    Machine machine(start.remains, {seed, /*cut_one_in=*/12, syncs_logs, on_cut});
    Store& store = *machine.store.value();
    confirmed = LastCommitIn(store);
    for (int i = 0; i < kCommitsInALife; ++i, ++confirmed) store.Commit(NthCommit(confirmed + 1));
  }
  return cuts;
}

// Empty if the store recovers as it should.
std::string FaultAfter(const Cut& cut) {
  const Machine machine(cut.remains, {});
  if (!machine.store.ok()) return MessageOf(machine.store.status());
  Store& store = **machine.store;
  const int last = LastCommitIn(store);
  if (last < cut.confirmed) return "a confirmed commit is lost";
  if (last > cut.confirmed + 1) return "a commit that was never made is there";
  if (ContentsOf(store) != ContentsAfter(last)) return "a commit is there in part";
  if (IsRestored(store) && !cut.remains.garbled) return "a plain cut is taken for a loss";
  return "";
}

class PowerCut : public ::testing::Test {
 protected:
  PowerCut() { ConfigureLog(Level::kError, /*json=*/false); }
  ~PowerCut() override { ConfigureLog(Level::kInfo, /*json=*/false); }
};

TEST_F(PowerCut, KeepsEveryConfirmedCommitAndNoPartOfAnother) {
  const char* asked = std::getenv("WEIR_POWER_CUT_SEEDS");
  const uint32_t seeds = asked != nullptr ? std::stoi(asked) : 3;
  int made = 0;
  int garbled = 0;
  for (uint32_t seed = 1; seed <= seeds; ++seed) {
    std::mt19937 random(seed);
    Cut start;
    for (int life = 0; life < kLives; ++life) {
      const std::vector<Cut> cuts = Live(start, random(), /*syncs_logs=*/true);
      ASSERT_FALSE(cuts.empty());
      std::vector<const Cut*> newly_garbled;
      for (const Cut& cut : cuts) {
        ASSERT_EQ(FaultAfter(cut), "") << "seed " << seed << ", after commit " << cut.confirmed;
        if (cut.remains.garbled && !start.remains.garbled) newly_garbled.push_back(&cut);
      }
      made += std::ssize(cuts);
      garbled += std::ssize(newly_garbled);
      // Garbled logs are rare, and their repair must meet cuts too.
      const bool repair = life == kLives - 2 && !newly_garbled.empty();
      start = repair ? *newly_garbled.back() : cuts[random() % cuts.size()];
    }
  }
  std::cout << made << " power cuts; at least " << garbled << " garbled a log\n";
}

// Cuts fall within flushes too, which must leave no table ahead of the others.
TEST_F(PowerCut, SalvageOfWhatRemainsLeavesEveryTableAtOneCommit) {
  int salvaged = 0;
  for (uint32_t seed = 1; seed <= 2; ++seed) {
    for (Cut& cut : Live({}, seed, /*syncs_logs=*/true)) {
      const auto oldest_log = std::ranges::find_if(cut.remains.files, [](const auto& file) {
        return file.first.ends_with(".log") && !file.second.empty();
      });
      if (oldest_log == cut.remains.files.end()) continue;
      oldest_log->second[0] ^= 1;
      const Machine machine(cut.remains, {});
      if (machine.store.ok()) continue;  // The log had only one commit.
      ASSERT_EQ(Salvage(machine.temp / "data"), absl::OkStatus());
      const auto store = Store::Open(machine.temp / "data").value();
      ASSERT_TRUE(ContentsOf(*store) == ContentsAfter(LastCommitIn(*store))) << "seed " << seed;
      ++salvaged;
    }
  }
  EXPECT_GT(salvaged, 0);
}

TEST_F(PowerCut, LosesConfirmedCommitsIfTheLogIsNotSynced) {
  std::vector<std::string> faults;
  for (uint32_t seed = 1; seed <= 2; ++seed) {
    for (const Cut& cut : Live({}, seed, /*syncs_logs=*/false)) faults.push_back(FaultAfter(cut));
  }
  EXPECT_THAT(faults, ::testing::Contains("a confirmed commit is lost"));
}

}  // namespace
}  // namespace weir::testing

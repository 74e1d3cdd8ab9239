#include "coordinator/core/sched/fit_tree.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <vector>

namespace weir::core {
namespace {

struct Weighed {
  FitTree<uint64_t, Weighed>::Node node;
};

TEST(FitTree, FindsWhatAScanWould) {
  std::mt19937_64 random(1);
  std::vector<Weighed> items(200);
  FitTree<uint64_t, Weighed> tree;
  std::map<uint64_t, Weighed*> model;
  for (int step = 0; step < 5'000; ++step) {
    Weighed& item = items[random() % items.size()];
    if (item.node.listed()) model.erase(item.node.key());
    if (random() % 3 == 0) {
      tree.Erase(item.node);
    } else {
      tree.Put(item, item.node, random(), random() % 1'000);
      model[item.node.key()] = &item;
    }

    const uint32_t room = random() % 50;
    const auto fits = [&](uint32_t weight) { return weight <= room; };
    std::vector<Weighed*> expected;
    for (const auto& [key, each] : model) {
      if (fits(each->node.weight())) expected.push_back(each);
    }
    std::vector<Weighed*> visited;
    tree.Visit(fits, [&](Weighed& each) { return visited.emplace_back(&each) != nullptr; });
    ASSERT_EQ(visited, expected);
    ASSERT_EQ(tree.First(fits), expected.empty() ? nullptr : expected[0]);
  }
}

TEST(FitTree, LooksAtFewItemsToFindTheOneThatFits) {
  std::vector<Weighed> items(100'000);
  FitTree<uint64_t, Weighed> tree;
  for (size_t i = 0; i < items.size(); ++i) tree.Put(items[i], items[i].node, i, items.size() - i);
  int looks = 0;
  EXPECT_EQ(tree.First([&](uint32_t weight) { return ++looks > 0 && weight == 1; }), &items.back());
  EXPECT_LT(looks, 200);
}

}  // namespace
}  // namespace weir::core

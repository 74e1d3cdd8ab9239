// Batches at sizes that are too large for a transcript.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "tests/scenarios/one_worker.h"

namespace weir::testing {
namespace {

// A worker that takes batches, once `Start` is called.
class Batches : public OneWorker {
 public:
  Batches(const std::string& yaml, uint32_t slots) : OneWorker(yaml, slots) { Disconnect(worker); }

  void Start() {
    worker.offer.hello.add_batch_types("job");
    Connect(worker);
  }

  // Returns the ids of the oldest grant's jobs.
  std::vector<uint64_t> SucceedOldest() {
    const v1::Grant grant = worker.held.extract(worker.held.begin()).mapped();
    core::Acknowledge done;
    v1::Ack& ack = *done.acks.Add();
    ack.set_token(grant.token());
    ack.set_ending(v1::Attempt::SUCCEEDED);
    std::vector<uint64_t> ids;
    if (grant.batch().empty()) ids.push_back(grant.job_id());
    for (const v1::Grant& each : grant.batch()) {
      ids.push_back(each.job_id());
      ack.add_batch()->set_ending(v1::Attempt::SUCCEEDED);
    }
    Apply(std::move(done), worker.stream);
    while (Round()) {
    }
    return ids;
  }
};

TEST(Batches, TextsOfManyTenantsMakeFullBatchesWithLittlePadding) {
  constexpr size_t kTexts = 3'200;
  constexpr size_t kMax = 32;
  Batches rig("{pools: {tokens: 512}, types: {job: {batch: {max: 32, across_tenants: true}}}}", 1);
  std::minstd_rand random(1);
  std::vector<uint64_t> lengths;
  rig.Submit(kTexts, {}, [&](v1::JobSpec& job, uint64_t) {
    lengths.push_back(1 + random() % 512);
    job.add_pools("tokens=" + std::to_string(lengths.back()));
    job.set_tenant(std::to_string(random() % 64));
  });
  uint64_t in_order = 0;
  for (auto first = lengths.begin(); first != lengths.end(); first += kMax)
    in_order += kMax * *std::max_element(first, first + kMax);

  uint64_t cost = 0;
  size_t done = 0;
  for (rig.Start(); !rig.worker.held.empty();) {
    const std::vector<uint64_t> ids = rig.SucceedOldest();
    uint64_t longest = 0;
    for (const uint64_t id : ids) longest = std::max(longest, lengths[id - 1]);
    cost += longest * ids.size();
    done += ids.size();
  }
  rig.CheckInvariants();
  EXPECT_EQ(done, kTexts);
  EXPECT_GT(2 * in_order, 3 * cost);
  const v1::StatsResponse stats = rig.core().Stats();
  const auto& type = *std::ranges::find(stats.types(), "job", &v1::TypeStats::name);
  EXPECT_EQ(type.batchable_grants(), kTexts / kMax);
  EXPECT_DOUBLE_EQ(type.batch_fill(), static_cast<double>(type.batchable_grants()));
}

}  // namespace
}  // namespace weir::testing

// What becomes of grants that had left early, when the coordinator is lost before it stores them.
#include <gmock/gmock.h>

#include "tests/scenarios/one_worker.h"

namespace weir::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr const char* kConfig = "{lease: 10s, pools: {gpu: 2}, types: {job: {pools: [gpu]}}}";

class Early : public ::testing::Test {
 protected:
  // The worker has one slot. Job 1 has succeeded, 2 has ended with its Ack unconfirmed, and 3 runs.
  void SetUp() override {
    rig_.worker.offer.hello.set_names_jobs(true);
    rig_.Connect(rig_.worker);
    rig_.Submit(40, {},
                [](v1::JobSpec& job, uint64_t id) { job.set_max_attempts(id == 5 ? 1 : 0); });
    rig_.SucceedAll();
    const v1::Grant second = rig_.Oldest();
    second_ = second.token();
    core::Acknowledge done;
    done.acks.Add()->set_token(second_);
    done.acks[0].set_ending(v1::Attempt::SUCCEEDED);
    rig_.Apply(done, rig_.worker.stream);
    rig_.Step();
    ASSERT_EQ(rig_.worker.held.size(), 2);
    third_ = rig_.worker.held.rbegin()->first;
    rig_.PowerOff();
    ASSERT_TRUE(rig_.PowerOn(ConfigFrom(kConfig).value()).ok());
  }

  template <typename Request>
  static Request For(uint64_t id) {
    Request request;
    request.set_id(id);
    return request;
  }
  v1::Job Job(uint64_t id) { return rig_.Ask<v1::GetResponse>(For<v1::GetRequest>(id))->job(); }
  uint64_t Used() const {
    const v1::StatsResponse stats = rig_.core().Stats();
    return std::ranges::find(stats.pools(), "gpu", &v1::PoolStats::name)->used();
  }

  OneWorker rig_{kConfig, 1};
  uint64_t second_ = 0;
  uint64_t third_ = 0;
};

TEST_F(Early, AWorkerThatComesBackKeepsItsJobAndTheOthersCostNothing) {
  EXPECT_THAT(rig_.Ask<v1::ExplainResponse>(For<v1::ExplainRequest>(4))->reasons(0),
              HasSubstr("may have been granted"));
  v1::SaveRequest save;
  save.set_instance("w1");
  save.set_token(third_);
  save.set_number(1);
  EXPECT_TRUE(absl::IsUnavailable(rig_.Ask<v1::SaveResponse>(save).status()));

  rig_.Connect(rig_.worker);
  EXPECT_TRUE(rig_.Ask<v1::SaveResponse>(save).ok());
  EXPECT_EQ(Job(4).state(), v1::Job::QUEUED);
  EXPECT_EQ(Job(4).attempts(), 0);
  rig_.End(second_, v1::Attempt::SUCCEEDED);
  EXPECT_EQ(Used(), 1);
  rig_.End(third_, v1::Attempt::SUCCEEDED);
  EXPECT_EQ(Job(3).state(), v1::Job::SUCCEEDED);
  EXPECT_EQ(Job(3).attempts(), 1);
  EXPECT_EQ(rig_.Oldest().job_id(), 4);
}

TEST_F(Early, AWorkerThatIsLostTooHoldsUpOnlyItsOwnPermitsAndTheCandidates) {
  Agent& other = rig_.agent("w2");
  other.offer.hello.add_types("job");
  other.offer.hello.set_slots(2);
  rig_.Connect(other);
  ASSERT_EQ(other.held.size(), 1);
  EXPECT_GT(other.held.begin()->first, third_);
  EXPECT_GT(other.held.begin()->second.job_id(), 5);

  rig_.Advance(10s);
  EXPECT_EQ(Job(3).errors(0).ending(), v1::Attempt::LOST);
  EXPECT_THAT(Job(5).errors(), ::testing::IsEmpty());  // On its last attempt, it can't have left.
  EXPECT_EQ(other.held.size(), 2);
}

TEST_F(Early, ACandidateThatIsCancelledMeanwhileKeepsPermitsUntilItsWorkHasEnded) {
  ASSERT_TRUE(rig_.Ask<v1::CancelResponse>(For<v1::CancelRequest>(3)).ok());
  rig_.Connect(rig_.worker);
  rig_.End(second_, v1::Attempt::SUCCEEDED);
  EXPECT_EQ(Used(), 1);
  EXPECT_EQ(rig_.worker.held.size(), 1);
  rig_.End(third_, v1::Attempt::SUCCEEDED);
  EXPECT_EQ(Job(3).state(), v1::Job::CANCELLED);
}

TEST(Candidate, ThatHasChangedWaitsForTheDisk) {
  OneWorker rig(kConfig, 1);
  rig.worker.offer.hello.set_names_jobs(true);
  rig.Connect(rig.worker);
  rig.Submit(40);
  rig.SucceedAll();
  const auto end_newest = [&](v1::Attempt::Ending ending) {
    core::Acknowledge done;
    done.acks.Add()->set_token(rig.worker.held.rbegin()->first);
    done.acks[0].set_ending(ending);
    rig.Apply(done, rig.worker.stream);
    rig.Step();
  };
  end_newest(v1::Attempt::SUCCEEDED);
  const auto [token, grant] = *rig.worker.held.rbegin();
  ASSERT_EQ(grant.job_id(), 3);
  end_newest(v1::Attempt::HANDED_BACK);
  EXPECT_EQ(rig.worker.held.rbegin()->first, token);
  rig.Advance(1ms);
  EXPECT_GT(rig.worker.held.rbegin()->first, token);
  EXPECT_EQ(rig.worker.held.rbegin()->second.job_id(), 3);
}

}  // namespace
}  // namespace weir::testing

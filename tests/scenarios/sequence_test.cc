// Sequences that are long, and what a crash does to one whose job was granted early. The rig fails
// any round that passes its budget.
#include <gmock/gmock.h>

#include "tests/scenarios/one_worker.h"

namespace weir::testing {
namespace {

using namespace std::chrono_literals;

class InOrder : public ::testing::Test {
 protected:
  static constexpr const char* kYaml = "{lease: 10s, failed_retention: 1m, retention: 1m}";
  static constexpr uint64_t kMany = 20'000;

  static v1::JobSpec In(const std::string& sequence) {
    v1::JobSpec job;
    job.set_type("job");
    job.set_sequence(sequence);
    return job;
  }

  v1::Job Get(uint64_t id) {
    v1::GetRequest request;
    request.set_id(id);
    return rig_.Ask<v1::GetResponse>(request)->job();
  }

  void Spawn(const std::vector<v1::JobSpec>& children) {
    v1::Ack ack;
    ack.set_token(rig_.Oldest().token());
    ack.set_ending(v1::Attempt::WAITING);
    ack.mutable_wait()->mutable_jobs()->Add(children.begin(), children.end());
    rig_.Acknowledge(rig_.worker, ack);
  }

  OneWorker rig_{kYaml, 1};
};

TEST_F(InOrder, VeryManyFailuresAreSkippedInStepsAndThenSwept) {
  rig_.Submit(1, In("s"));
  v1::JobSpec brief = In("s");
  brief.mutable_expires()->set_seconds(1);
  rig_.Submit(kMany, brief);
  v1::JobSpec last = In("s");
  last.set_skip_failed(true);
  rig_.Submit(1, last);
  rig_.Advance(2min);
  EXPECT_TRUE(Get(kMany).blocks_sequence());
  rig_.SucceedAll();
  EXPECT_EQ(rig_.Oldest().job_id(), kMany + 2);
  rig_.SucceedAll();
  rig_.Advance(2min);
  EXPECT_EQ(rig_.disk().Census(), "empty");
}

TEST_F(InOrder, TheSearchForCyclesPassesOverJobsThatNobodyWaitsFor) {
  rig_.Submit(1, In("t"));
  rig_.Submit(kMany, In("s"));
  v1::JobSpec after = In("u");
  after.add_after(kMany + 1);
  rig_.Submit(1, after);
  v1::JobSpec idle;
  idle.set_type("idle");
  Spawn({idle});
  const uint64_t before = rig_.core().Spent();
  Spawn({In("t")});
  const uint64_t spent = rig_.core().Spent() - before;
  EXPECT_EQ(Get(2).state(), v1::Job::WAITING);
  // Most of that is the check of the invariants, which a step that does nothing costs too.
  const uint64_t then = rig_.core().Spent();
  rig_.Stall(1ms);
  EXPECT_LT(spent, rig_.core().Spent() - then + kMany / 4);
}

TEST_F(InOrder, ACallThatTimesOutInLineBlocksNothing) {
  rig_.Submit(1, In("s"));
  core::Submit call = rig_.Prepare({In("s")});
  call.wait = true;
  call.default_expires = 3s;
  rig_.Send(std::move(call));
  rig_.Advance(5s);
  rig_.SucceedAll();
  EXPECT_EQ(Get(2).state(), v1::Job::RUNNING);
}

TEST_F(InOrder, AJobThatMayHaveBeenGrantedEarlyKeepsTheTurnAfterACrash) {
  rig_.worker.offer.hello.set_names_jobs(true);
  rig_.Connect(rig_.worker);
  rig_.Submit(8, {},
              [](v1::JobSpec& job, uint64_t id) { job.set_sequence(std::to_string(id % 4)); });
  rig_.SucceedAll();
  core::Acknowledge done;
  done.acks.Add()->set_token(rig_.Oldest().token());
  done.acks[0].set_ending(v1::Attempt::SUCCEEDED);
  rig_.Apply(done, rig_.worker.stream);
  rig_.Step();
  ASSERT_EQ(rig_.worker.held.rbegin()->second.job_id(), 3);
  rig_.PowerOff();
  ASSERT_TRUE(rig_.PowerOn(ConfigFrom(kYaml).value()).ok());

  v1::CancelRequest cancel;
  cancel.set_id(3);
  ASSERT_TRUE(rig_.Ask<v1::CancelResponse>(cancel).ok());
  EXPECT_EQ(Get(6).behind(), 2);
  EXPECT_EQ(Get(7).behind(), 3);
  rig_.Advance(11s);
  EXPECT_EQ(Get(7).state(), v1::Job::QUEUED);
}

}  // namespace
}  // namespace weir::testing

// What takes too many steps for a transcript, on simulated time.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "common/limits.h"
#include "tests/scenarios/one_worker.h"

namespace weir::testing {
namespace {

using namespace std::chrono_literals;
using v1::Attempt;

struct Traffic {
  double served = 0;
  double refused = 0;
};

// Serves a request in 80 to 120 ms, and refuses those over its capacity in 5 ms.
class Upstream {
 public:
  explicit Upstream(const std::string& pool)
      : fleet_("{pools: {api: " + pool + "}, types: {job: {pools: [api]}}}", 100) {
    fleet_.Submit(200);
  }

  Traffic Run(size_t capacity, Duration length) {
    Traffic traffic;
    for (const Time end = fleet_.now() + length; fleet_.now() < end;) {
      Admit(capacity);
      const auto [time, reply] = *replies_.begin();
      replies_.erase(replies_.begin());
      fleet_.Advance(time - fleet_.now());
      fleet_.End(reply.first, reply.second);
      if (reply.second == Attempt::OVERLOADED) {
        ++traffic.refused;
      } else {
        ++traffic.served;
        --busy_;
        fleet_.Submit(1);
      }
    }
    return traffic;
  }

 private:
  void Admit(size_t capacity) {
    const auto& held = fleet_.worker.held;
    for (auto next = held.upper_bound(last_token_); next != held.end(); ++next) {
      last_token_ = next->first;
      if (busy_ < capacity) {
        ++busy_;
        replies_.insert({fleet_.now() + 80ms + Duration(random_() % 40'000),
                         {last_token_, Attempt::SUCCEEDED}});
      } else {
        replies_.insert({fleet_.now() + 5ms, {last_token_, Attempt::OVERLOADED}});
      }
    }
  }

  OneWorker fleet_;
  std::mt19937 random_{1};
  std::multimap<Time, std::pair<uint64_t, Attempt::Ending>> replies_;
  uint64_t last_token_ = 0;
  size_t busy_ = 0;
};

TEST(Flow, AdaptivePoolFollowsTheUpstreamsCapacity) {
  Upstream adaptive("{limit: 64, adaptive: {min: 1}}");
  for (const size_t capacity : {7, 3, 20}) {
    SCOPED_TRACE(capacity);
    const Traffic best = Upstream(std::to_string(capacity)).Run(capacity, 20s);
    ASSERT_EQ(best.refused, 0);
    adaptive.Run(capacity, 5s);
    const Traffic traffic = adaptive.Run(capacity, 20s);
    EXPECT_LT(traffic.refused / (traffic.refused + traffic.served), 0.05);
    EXPECT_GE(traffic.served, 0.8 * best.served);
  }
}

TEST(Flow, SmallTenantIsNotStuckBehindAHugeOne) {
  OneWorker fleet("{pools: {gpu: 1}, types: {job: {pools: [gpu]}}}", 4);
  v1::JobSpec job;
  job.set_tenant("huge");
  fleet.Submit(100'000, job);
  job.set_tenant("small");
  fleet.Submit(10, job);
  int small = 0;
  for (int grants = 0; grants < 21; ++grants) {
    small += fleet.Oldest().job().tenant() == "small" ? 1 : 0;
    fleet.End(fleet.Oldest().token(), Attempt::SUCCEEDED);
  }
  EXPECT_EQ(small, 10);
}

TEST(Flow, BlockedUrgentJobsDontHoldUpAnIdlePool) {
  OneWorker fleet("pools: {x: 1, y: 1}", 4);
  v1::JobSpec job;
  job.set_priority(100);
  job.add_pools("x");
  fleet.Submit(10'001, job);
  job.set_priority(-100);
  job.set_pools(0, "y");
  fleet.Submit(1, job);
  ASSERT_EQ(fleet.worker.held.size(), 2);
  EXPECT_EQ(fleet.worker.held.at(2).job_id(), 10'002);
}

TEST(Flow, BackoffStaysAtItsCap) {
  OneWorker fleet("{lease: 1h, types: {job: {max_attempts: 2000}}}", 1);
  fleet.Submit(1);
  for (uint32_t attempt = 1; attempt <= 1'000; ++attempt) {
    ASSERT_EQ(fleet.worker.held.size(), 1);
    ASSERT_EQ(fleet.Oldest().attempt(), attempt);
    fleet.End(fleet.Oldest().token(), Attempt::FAILED);
    const Duration wait = fleet.core().NextDeadline() - fleet.now();
    ASSERT_LE(wait, 5min);
    ASSERT_GE(wait, attempt < 10 ? 500ms : 150s);
    fleet.Advance(wait);
  }
}

// More jobs than one commit may grant, expire or sweep.
TEST(Flow, NothingIsLeftAfterRetention) {
  constexpr size_t kMany = 5'500;
  OneWorker fleet(R"(
retention: 1h
failed_retention: 2h
pools: {api: {limit: 100000, per_key: true, rate: 10000/1s, burst: 100000}}
types: {job: {pools: ["api:a"], on_duplicate: replace, cooldown: 1m}})",
                  kMany);
  v1::JobSpec job;
  job.set_version("1");
  fleet.Submit(kMany, job);
  job.mutable_expires()->set_seconds(1);
  fleet.Submit(kMany, job);
  fleet.Advance(1s);
  ASSERT_EQ(fleet.worker.held.size(), kMany);
  fleet.SucceedAll();
  fleet.Disconnect(fleet.worker);

  fleet.Advance(1h);
  EXPECT_TRUE(fleet.disk().Census().starts_with("specs=5500 failed=5500 keys=5500 ") &&
              fleet.disk().Census().ends_with(" history=5500"))
      << fleet.disk().Census();
  fleet.Advance(1h);
  EXPECT_EQ(fleet.disk().Census(), "empty");
  EXPECT_EQ(fleet.core().NextDeadline(), kNever);
}

TEST(Flow, LargeGrantsAreSplitIntoMessagesThatStubsAccept) {
  OneWorker fleet("", 20);
  size_t largest = 0;
  fleet.on_message = [&](const core::Message& message, Agent* /*agent*/) {
    largest = std::max(largest, std::get<core::Outgoing>(message.body).bytes().size());
  };
  v1::JobSpec job;
  job.set_raw(std::string(kMaxPayloadBytes, 'x'));
  fleet.Submit(20, job);
  EXPECT_EQ(fleet.worker.held.size(), 20);
  EXPECT_LT(largest, 4 * kMiB);
}

// What two workers hold of a burst, after the first has reported these times for earlier jobs.
std::pair<size_t, size_t> SharesAfter(const std::vector<std::pair<int, Duration>>& history,
                                      size_t burst) {
  OneWorker fleet("", 30);
  for (const auto& [jobs, work] : history) {
    fleet.Submit(jobs);
    while (!fleet.worker.held.empty()) fleet.End(fleet.Oldest().token(), Attempt::SUCCEEDED, work);
  }
  Agent& other = fleet.agent("w2");
  other.offer.hello.add_types("job");
  other.offer.hello.set_slots(30);
  fleet.Connect(other);
  fleet.Submit(burst);
  return {fleet.worker.held.size(), other.held.size()};
}

TEST(Flow, OnlyJobsThatAreKnownToBeQuickGoSeveralToAWorker) {
  using Shares = std::pair<size_t, size_t>;
  EXPECT_EQ(SharesAfter({{500, 1us}}, 20), Shares(20, 0));
  EXPECT_EQ(SharesAfter({{500, 1us}}, 40), Shares(30, 10)) << "a batch ends with the slots";
  EXPECT_EQ(SharesAfter({{500, 130us}}, 20), Shares(12, 8)) << "or with a millisecond of work";
  EXPECT_EQ(SharesAfter({{500, 2ms}}, 20), Shares(10, 10));
  EXPECT_EQ(SharesAfter({{500, 0us}}, 20), Shares(10, 10)) << "no time was reported";
  EXPECT_EQ(SharesAfter({{5, 1us}}, 20), Shares(10, 10)) << "a few prove nothing";
  EXPECT_EQ(SharesAfter({{500, 1us}, {1, 10s}, {100, 1us}}, 20), Shares(10, 10));
}

TEST(Flow, ABrokenWorkerIsBenchedEvenIfNoJobIsRetried) {
  OneWorker fleet("types: {job: {max_attempts: 1}}", 1);
  Agent& broken = fleet.agent("broken");
  broken.offer.hello.add_types("job");
  broken.offer.hello.set_slots(1);
  fleet.Connect(broken);
  fleet.Submit(200);
  uint32_t failed = 0;
  while (!fleet.worker.held.empty()) {
    fleet.SucceedAll();
    if (broken.held.empty()) continue;
    v1::Ack ack;
    ack.set_token(broken.held.begin()->first);
    ack.set_ending(Attempt::FAILED);
    fleet.Acknowledge(broken, ack);
    ++failed;
  }
  EXPECT_EQ(failed, kUntriedFailuresToBench);
  EXPECT_EQ(fleet.core().Stats().workers(0).benched_types_size(), 1);
}

TEST(Flow, AHelloFromBeforeAGrantCannotReleaseItAfterARestart) {
  OneWorker fleet("", 1);
  core::Connect delayed = fleet.worker.offer;
  delayed.hello.set_stream_number(1);
  fleet.Connect(fleet.worker);
  fleet.Submit(1);
  fleet.PowerOff();
  ASSERT_TRUE(fleet.PowerOn(ConfigFrom("").value()).ok());
  fleet.Send(delayed);
  v1::GetRequest request;
  request.set_id(1);
  EXPECT_EQ(fleet.Ask<v1::GetResponse>(request)->job().state(), v1::Job::RUNNING);
}

TEST(Flow, NothingIsGrantedBeforeAHeartbeatOrDuringAPlannedStop) {
  OneWorker fleet("", 1);
  const auto explain = [&](uint64_t id) {
    v1::ExplainRequest request;
    request.set_id(id);
    return fleet.Ask<v1::ExplainResponse>(request).value();
  };
  core::Connect mute = fleet.worker.offer;
  mute.hello.set_instance("mute");
  fleet.Send(mute);
  fleet.Submit(2);
  EXPECT_EQ(explain(2).state(), v1::Job::QUEUED);

  fleet.Send(core::PrepareStop());
  fleet.End(1, Attempt::SUCCEEDED);
  EXPECT_TRUE(fleet.worker.held.empty());
  EXPECT_EQ(explain(2).reasons(0), "nothing holds it back; it is about to start");
}

TEST(Flow, ACallThatRacesAReloadKeepsItsDeadline) {
  OneWorker fleet("", 1);
  v1::JobSpec job;
  job.set_type("unserved");
  core::Submit call = fleet.Prepare({job});
  call.wait = true;
  call.default_expires = 3s;
  fleet.Send(core::Reload{ConfigFrom("retention: 1h").value()});
  fleet.Send(std::move(call));
  fleet.Advance(3s);
  v1::GetRequest request;
  request.set_id(1);
  EXPECT_EQ(fleet.Ask<v1::GetResponse>(request)->job().state(), v1::Job::FAILED);
}

TEST(Flow, AFailedLoadThatRacesAReloadIsJudgedByTheNewResources) {
  for (const std::string resources : {"[b=1]", "[]"}) {
    OneWorker fleet("types: {job: {max_attempts: 1, resources: [a=1]}}", 1);
    fleet.Submit(1);
    v1::Ack ack;
    ack.set_token(fleet.Oldest().token());
    ack.set_ending(Attempt::FAILED);
    ack.set_load_failed("a");
    fleet.Apply(core::Reload{
        ConfigFrom("types: {job: {max_attempts: 1, resources: " + resources + "}}").value()});
    fleet.Acknowledge(fleet.worker, ack);
    EXPECT_EQ(fleet.worker.held.size(), 1) << resources;
  }
}

TEST(Flow, WhatOnlyReadsOrIsRefusedOrSweptAddsNoType) {
  OneWorker fleet("retention: 1m", 1);
  const auto types = [&] { return fleet.core().Stats().types_size(); };
  const int before = types();
  v1::ListKeysRequest keys;
  keys.set_type("typo");
  EXPECT_TRUE(fleet.Ask<v1::ListKeysResponse>(keys).ok());
  v1::ListRequest list;
  list.mutable_filter()->set_type("typo");
  EXPECT_TRUE(fleet.Ask<v1::ListResponse>(list).ok());
  v1::SetPausedRequest resume;
  resume.set_type("typo");
  EXPECT_TRUE(fleet.Ask<v1::SetPausedResponse>(resume).ok());
  v1::JobSpec job;
  job.set_type("typo");
  job.add_pools("missing");
  EXPECT_EQ(fleet.Ask<v1::SubmitResponse>(fleet.Prepare({job}))->answers(0).outcome(),
            v1::Answer::REFUSED);
  EXPECT_EQ(types(), before);

  job.Clear();
  job.set_version("1");
  fleet.Submit(1, job);
  fleet.SucceedAll();
  fleet.PowerOff();
  ASSERT_TRUE(fleet.PowerOn(ConfigFrom("retention: 1m").value()).ok());
  fleet.Advance(2min);
  EXPECT_EQ(fleet.disk().Census(), "audit=1");
  EXPECT_EQ(types(), before - 1) << "nothing has used the type job since the restart";
}

TEST(Flow, NewerFormatIsRefused) {
  MemoryDisk disk;
  core::Changes changes;
  changes[static_cast<size_t>(core::Table::kMeta)][core::kFormatRow] = "999";
  disk.Commit(changes);
  EXPECT_EQ(core::Core::Open(disk, {*ConfigFrom("")}, {}).status().code(),
            Code::kFailedPrecondition);
}

}  // namespace
}  // namespace weir::testing

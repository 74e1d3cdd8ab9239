// Large values, and deep and wide graphs. The rig fails any round that passes its budget, and these
// add how much may be read or written in all.

#include <gmock/gmock.h>

#include "tests/scenarios/one_worker.h"

namespace weir::testing {
namespace {

using namespace std::chrono_literals;

class Budget : public ::testing::Test {
 protected:
  // Of a type that no worker serves.
  static v1::JobSpec Idle(const std::string& key, std::vector<uint64_t> after = {}) {
    v1::JobSpec job;
    job.set_type("idle");
    job.set_key(key);
    job.mutable_after()->Add(after.begin(), after.end());
    return job;
  }

  void SubmitIdle(size_t count, const std::function<v1::JobSpec(size_t)>& make) {
    for (size_t first = 0; first < count; first += 1'000) {
      std::vector<v1::JobSpec> jobs;
      for (size_t n = first; n < std::min(count, first + 1'000); ++n) jobs.push_back(make(n));
      ASSERT_EQ(rig_.Ask<v1::SubmitResponse>(rig_.Prepare(jobs))->answers(0).error(), "");
    }
  }

  void Succeed(const std::string& result) {
    v1::Ack ack;
    ack.set_token(rig_.Oldest().token());
    ack.set_ending(v1::Attempt::SUCCEEDED);
    ack.set_result(result);
    rig_.Acknowledge(rig_.worker, ack);
  }

  void Spawn(const std::vector<v1::JobSpec>& children) {
    v1::Ack ack;
    ack.set_token(rig_.Oldest().token());
    ack.set_ending(v1::Attempt::WAITING);
    ack.mutable_wait()->mutable_jobs()->Add(children.begin(), children.end());
    rig_.Acknowledge(rig_.worker, ack);
  }

  v1::Job Get(uint64_t id) {
    v1::GetRequest request;
    request.set_id(id);
    return rig_.Ask<v1::GetResponse>(request)->job();
  }

  uint64_t Count(v1::Job::State state, const std::string& text = "") {
    v1::CountRequest request;
    request.mutable_filter()->set_type("idle");
    request.mutable_filter()->set_state(state);
    request.mutable_filter()->set_text(text);
    uint64_t count = 0;
    do {
      const v1::CountResponse page = *rig_.Ask<v1::CountResponse>(request);
      count += page.count();
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return count;
  }

  // Returns how many jobs matched.
  uint64_t Delete(v1::DeleteRequest request) {
    uint64_t count = 0;
    do {
      const v1::DeleteResponse page = *rig_.Ask<v1::DeleteResponse>(request);
      count += page.count();
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return count;
  }

  uint64_t BytesMovedBy(const std::function<void()>& work) const {
    const uint64_t before = rig_.disk().bytes_read + rig_.disk().bytes_written;
    work();
    return rig_.disk().bytes_read + rig_.disk().bytes_written - before;
  }

  const std::string large_ = std::string(500'000, 'x');
  OneWorker rig_{"types: {job: {cache_for: 1h}, idle: {on_duplicate: replace}}", 1};
};

TEST_F(Budget, AResultIsStoredOnceAndOutlastsItsJobForThoseThatRanAfterIt) {
  rig_.Submit(1);
  SubmitIdle(2'000, [](size_t n) { return Idle(std::to_string(n), {1}); });
  EXPECT_LT(BytesMovedBy([&] { Succeed(large_); }), 3 * large_.size());
  EXPECT_EQ(Count(v1::Job::QUEUED), 2'000);

  rig_.Disconnect(rig_.worker);
  rig_.Advance(48h);
  v1::ListOutcomesRequest outcomes;
  outcomes.set_id(2'001);
  EXPECT_EQ(Get(2).state(), v1::Job::QUEUED);
  EXPECT_THAT(rig_.disk().Census(), ::testing::HasSubstr("specs=2000 "));
  EXPECT_TRUE(rig_.Ask<v1::ListOutcomesResponse>(outcomes)->outcomes().page(0).result() == large_);

  v1::CancelRequest cancel;
  cancel.mutable_filter();
  do {
    cancel.set_page_token(rig_.Ask<v1::CancelResponse>(cancel)->next_page_token());
  } while (!cancel.page_token().empty());
  rig_.Advance(48h);
  EXPECT_EQ(rig_.disk().Census(), "audit=1");
}

TEST_F(Budget, CacheHitsReadOnlyTheResultsThatAreSent) {
  v1::JobSpec cached;
  cached.set_type("job");
  rig_.Send(rig_.Prepare({cached}));
  Succeed(large_);
  v1::SubmitResponse hits;
  const std::vector many(kMaxPartChildren, cached);
  EXPECT_LT(BytesMovedBy([&] { hits = *rig_.Ask<v1::SubmitResponse>(rig_.Prepare(many)); }),
            2 * kResponseBytes);
  EXPECT_TRUE(hits.answers(0).result() == large_);
  EXPECT_FALSE(hits.answers(999).has_result());
  EXPECT_EQ(hits.answers(999).outcome(), v1::Answer::CACHED);

  rig_.Submit(1);
  EXPECT_LT(BytesMovedBy([&] { Spawn(many); }), 4 * large_.size());
  EXPECT_TRUE(rig_.Oldest().outcomes().page(0).result() == large_);
}

TEST_F(Budget, OnlyASearchReadsPayloads) {
  SubmitIdle(100, [&](size_t n) {
    v1::JobSpec job = Idle("");
    job.set_raw("job " + std::to_string(n) + large_ + (n == 7 ? "needle" : ""));
    *job.mutable_expires() = ToProto(Duration(5s));
    return job;
  });
  const auto look = [&] {
    EXPECT_EQ(Count(v1::Job::STATE_UNSPECIFIED), 100);
    EXPECT_THAT(rig_.Ask<v1::ListResponse>(v1::ListRequest())->jobs(0).subject(),
                ::testing::StartsWith("job 99xxx"));
    rig_.Advance(6s);
    EXPECT_EQ(Count(v1::Job::FAILED), 100);
  };
  EXPECT_LT(BytesMovedBy(look), large_.size());
  EXPECT_EQ(Count(v1::Job::FAILED, "needle"), 1);
  EXPECT_TRUE(Get(8).spec().raw() == "job 7" + large_ + "needle");
}

TEST_F(Budget, ListingAndSweepingReadNoResults) {
  rig_.Submit(20);
  while (!rig_.worker.held.empty()) Succeed(large_);
  rig_.Disconnect(rig_.worker);
  const auto look = [&] {
    EXPECT_EQ(rig_.Ask<v1::ListResponse>(v1::ListRequest())->jobs_size(), 20);
    rig_.Advance(48h);
  };
  EXPECT_LT(BytesMovedBy(look), large_.size());
  EXPECT_EQ(rig_.disk().Census(), "empty");
}

TEST_F(Budget, ChildrenThatMayCloseACycleShareOneWalkOfTheJobsAbove) {
  constexpr size_t kAbove = 20'000;
  rig_.Submit(1);
  SubmitIdle(1, [](size_t) { return Idle("gate"); });
  SubmitIdle(kAbove, [](size_t n) { return Idle(std::to_string(n), {1}); });
  std::vector<v1::JobSpec> children;
  children.reserve(kMaxPartChildren);
  for (size_t n = 0; n < kMaxPartChildren; ++n)
    children.push_back(Idle("child" + std::to_string(n), {2}));
  const uint64_t before = rig_.core().Spent();
  Spawn(children);
  EXPECT_LT(rig_.core().Spent() - before, 20 * kAbove);
  EXPECT_EQ(Count(v1::Job::WAITING), kAbove + kMaxPartChildren);
}

TEST_F(Budget, ALadderOfDiamondsIsNoCycleAndIsWalkedOnce) {
  constexpr size_t kRungs = 2'000;
  rig_.Submit(1);
  SubmitIdle(1, [](size_t) { return Idle("gate"); });
  SubmitIdle(2 * kRungs,
             [](size_t n) { return Idle(std::to_string(n), {n / 2 * 2 + 1, n / 2 * 2 + 2}); });
  const uint64_t before = rig_.core().Spent();
  Spawn({Idle("child", {2})});
  EXPECT_LT(rig_.core().Spent() - before, 20 * kRungs);
  EXPECT_EQ(Count(v1::Job::WAITING), 2 * kRungs + 1);
}

TEST_F(Budget, ALongCycleIsFoundInStepsAndAfterAPowerCut) {
  constexpr size_t kChain = 40'000;
  rig_.Submit(1);
  SubmitIdle(kChain, [](size_t n) { return Idle(std::to_string(n), {n + 1}); });
  core::Acknowledge done;
  v1::Ack& ack = *done.acks.Add();
  ack.set_token(rig_.Oldest().token());
  ack.set_ending(v1::Attempt::WAITING);
  *ack.mutable_wait()->add_jobs() = Idle("closes", {kChain + 1});
  rig_.Apply(std::move(done), rig_.worker.stream);
  ASSERT_TRUE(rig_.Round());

  const ConfigPtr config = rig_.core().config();
  rig_.PowerOff();
  ASSERT_TRUE(rig_.PowerOn(config).ok());
  EXPECT_THAT(Get(kChain + 2).errors().at(0).error(),
              ::testing::HasSubstr("it would wait for itself"));
  EXPECT_EQ(Get(1).state(), v1::Job::QUEUED);
}

TEST_F(Budget, ACallAndAWatchFollowALongChainOfSupersededJobs) {
  constexpr size_t kChain = 20'000;
  rig_.Submit(1);
  SubmitIdle(kChain, [](size_t) { return Idle("same", {1}); });
  v1::CancelRequest cancel;
  cancel.set_id(kChain + 1);
  rig_.Send(cancel);

  v1::WaitRequest wait;
  wait.set_id(2);
  EXPECT_EQ(rig_.Ask<v1::WaitResponse>(wait)->job().id(), kChain + 1);
  core::Watch watch{.first = true};
  watch.message.add_ids(2);
  EXPECT_EQ(rig_.Ask<v1::WatchResponse>(watch)->events(0).job().id(), kChain + 1);
}

TEST_F(Budget, ARetryReachesManyWaitsInStepsAndAfterAPowerCut) {
  constexpr size_t kWaits = 30'000;
  SubmitIdle(2, [](size_t n) { return Idle("gate" + std::to_string(n)); });
  SubmitIdle(kWaits, [](size_t n) {
    v1::JobSpec job = Idle(std::to_string(n), {1, 2});
    job.set_even_if_failed(true);
    return job;
  });
  v1::CancelRequest cancel;
  cancel.set_id(1);
  rig_.Send(cancel);
  v1::RetryRequest retry;
  retry.set_id(1);
  rig_.Apply(retry, rig_.NewCall());
  ASSERT_TRUE(rig_.Round());

  const ConfigPtr config = rig_.core().config();
  rig_.PowerOff();
  ASSERT_TRUE(rig_.PowerOn(config).ok());
  cancel.set_id(2);
  rig_.Send(cancel);
  EXPECT_EQ(Count(v1::Job::WAITING), kWaits);
}

TEST_F(Budget, AParentOfManyChildrenIsDeletedInSteps) {
  constexpr size_t kParts = 10;
  rig_.Submit(1);
  v1::SaveRequest save;
  save.set_instance("w1");
  save.set_token(rig_.Oldest().token());
  for (size_t part = 0; part < kParts; ++part) {
    save.set_number(part + 1);
    save.clear_children();
    for (size_t n = 0; n < kMaxPartChildren; ++n)
      *save.add_children() = Idle(std::to_string(part * kMaxPartChildren + n));
    ASSERT_TRUE(rig_.Ask<v1::SaveResponse>(save).ok());
  }
  v1::Ack ack;
  ack.set_token(save.token());
  ack.set_ending(v1::Attempt::WAITING);
  ack.mutable_wait()->set_staged(kParts * kMaxPartChildren);
  rig_.Acknowledge(rig_.worker, ack);
  ASSERT_EQ(Count(v1::Job::QUEUED), kParts * kMaxPartChildren);

  v1::CancelRequest cancel;
  cancel.set_id(1);
  rig_.Send(cancel);
  v1::DeleteRequest parent;
  parent.set_id(1);
  rig_.Apply(parent, rig_.NewCall());
  // The power goes when some of the children have.
  const auto is_whole = [&] {
    const v1::StatsResponse stats = rig_.core().Stats();
    return std::ranges::find(stats.types(), "idle", &v1::TypeStats::name)->deleted() == 0;
  };
  do {
    ASSERT_TRUE(rig_.Round());
  } while (is_whole());
  ASSERT_THAT(rig_.disk().Census(), ::testing::HasSubstr("deleting=1"));
  const ConfigPtr config = rig_.core().config();
  rig_.PowerOff();
  ASSERT_TRUE(rig_.PowerOn(config).ok());
  EXPECT_THAT(rig_.disk().Census(), ::testing::MatchesRegex("expiry=[0-9]+ audit=2"));
}

TEST_F(Budget, ManyJobsAreDeletedByFilterWithoutReadingTheirValues) {
  constexpr size_t kJobs = 8'000;
  rig_.Submit(20);
  while (!rig_.worker.held.empty()) Succeed(large_);
  v1::DeleteRequest some;
  some.mutable_filter()->set_type("job");
  EXPECT_LT(BytesMovedBy([&] { EXPECT_EQ(Delete(some), 20); }), large_.size());

  SubmitIdle(kJobs, [&](size_t n) {
    v1::JobSpec job = Idle(std::to_string(n));
    job.set_tenant(n % 4 == 0 ? "stays" : "goes");
    job.set_version("1");
    return job;
  });
  some.mutable_filter()->clear_type();
  some.mutable_filter()->set_tenant("goes");
  EXPECT_EQ(Delete(some), kJobs * 3 / 4);
  EXPECT_EQ(Count(v1::Job::QUEUED), kJobs / 4);
  EXPECT_THAT(rig_.disk().Census(), ::testing::StartsWith("specs=2000 unfinished=2000 keys=2000 "));
}

TEST_F(Budget, TheGrantsOfTheLargestWorkerAreReleasedInSteps) {
  OneWorker rig("", kMaxSlots);
  rig.Submit(kMaxSlots);
  v1::LeaveRequest leave;
  leave.set_instance("w1");
  leave.set_crashed(true);
  rig.Send(leave);
  const v1::StatsResponse stats = *rig.Ask<v1::StatsResponse>(v1::StatsRequest());
  EXPECT_EQ(stats.workers_size(), 0);
  EXPECT_EQ(std::ranges::find(stats.types(), "job", &v1::TypeStats::name)->scheduled(), kMaxSlots);
}

}  // namespace
}  // namespace weir::testing

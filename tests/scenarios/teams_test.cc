// Filters, bulk actions, watches and keys of pools, with more than fit in a transcript.
#include <gmock/gmock.h>

#include <random>

#include "tests/scenarios/one_worker.h"

namespace weir::testing {
namespace {

using Ids = std::vector<uint64_t>;

// Returns how many pages that took.
size_t ListAll(Rig& rig, const v1::Filter& filter, Ids& ids) {
  v1::ListRequest request;
  *request.mutable_filter() = filter;
  request.set_page_size(kMaxPageSize);
  for (size_t pages = 1;; ++pages) {
    const v1::ListResponse page = rig.Ask<v1::ListResponse>(request).value();
    for (const v1::Job& job : page.jobs()) ids.push_back(job.id());
    request.set_page_token(page.next_page_token());
    if (request.page_token().empty()) return pages;
  }
}

Ids JobsOf(Rig& rig, const std::string& tenant) {
  v1::Filter filter;
  filter.set_tenant(tenant);
  Ids ids;
  ListAll(rig, filter, ids);
  return ids;
}

uint64_t CancelAll(Rig& rig, const v1::Filter& filter, const std::function<void()>& between = {}) {
  v1::CancelRequest request;
  *request.mutable_filter() = filter;
  uint64_t count = 0;
  do {
    const v1::CancelResponse page = rig.Ask<v1::CancelResponse>(request).value();
    EXPECT_LE(page.count(), kVisitsInShare / 4);
    count += page.count();
    request.set_page_token(page.next_page_token());
    if (between) between();
  } while (!request.page_token().empty());
  return count;
}

void PowerCut(Rig& rig) {
  const ConfigPtr config = rig.core().config();
  rig.PowerOff();
  ASSERT_TRUE(rig.PowerOn(config).ok());
}

TEST(Teams, ARareTenantsJobsComeInOnePageHoweverManyOthersThereAre) {
  OneWorker rig("", 1);
  rig.Submit(60'000, {}, [](v1::JobSpec& job, uint64_t n) {
    job.set_tenant(n % 20'000 == 1 ? "rare" : "big");
  });
  v1::Filter filter;
  filter.set_tenant("rare");
  Ids ids;
  EXPECT_EQ(ListAll(rig, filter, ids), 1);
  EXPECT_EQ(ids, (Ids{40'001, 20'001, 1}));
}

TEST(Teams, AKeyWithSeveralTenantsListsAllTheirJobsInOrder) {
  OneWorker rig("", 1);
  std::mt19937 random(7);
  Ids wanted;
  rig.Submit(40'000, {}, [&](v1::JobSpec& job, uint64_t n) {
    job.set_tenant(random() % 50 == 0 ? "dense" : random() % 500 == 0 ? "sparse" : "other");
    if (job.tenant() != "other") wanted.insert(wanted.begin(), n);
  });
  const auto key = std::make_shared<v1::ApiKey>();
  for (const char* tenant : {"dense", "sparse"}) key->mutable_confinement()->add_tenants(tenant);
  rig.caller = {key};
  Ids ids;
  ListAll(rig, {}, ids);
  EXPECT_EQ(ids, wanted);
}

TEST(Teams, TheIndexGoesWithItsJobs) {
  OneWorker rig("{retention: 1m, audit_retention: 1m}", 1);
  rig.Submit(1'000, {},
             [](v1::JobSpec& job, uint64_t n) { job.set_tenant(std::to_string(n % 3)); });
  v1::Filter first;
  first.set_tenant("1");
  CancelAll(rig, first);
  rig.End(1, v1::Attempt::CANCELLED);
  rig.Advance(std::chrono::minutes(2));
  EXPECT_THAT(JobsOf(rig, "1"), ::testing::IsEmpty());
  EXPECT_EQ(JobsOf(rig, "2").size(), 333);
  CancelAll(rig, {});
  rig.SucceedAll();
  rig.Advance(std::chrono::minutes(2));
  EXPECT_EQ(rig.disk().Census(), "empty");
}

TEST(Teams, ABulkCancelGoesInPagesStartsNothingAndLeavesNewJobsAlone) {
  OneWorker rig("", 1);
  rig.Submit(24'000);
  size_t pages = 0;
  const uint64_t count = CancelAll(rig, {}, [&] {
    ++pages;
    rig.Advance(std::chrono::milliseconds(1));
    rig.Submit(1);
  });
  EXPECT_EQ(count, 24'000);
  EXPECT_GE(pages, 3);
  EXPECT_EQ(rig.worker.held.size(), 1);
  v1::Filter unfinished;
  unfinished.set_unfinished(true);
  Ids left;
  ListAll(rig, unfinished, left);
  EXPECT_THAT(left,
              ::testing::AllOf(::testing::SizeIs(pages), ::testing::Each(::testing::Gt(24'000))));
  const auto audit = rig.Ask<v1::ListAuditResponse>(v1::ListAuditRequest()).value();
  ASSERT_EQ(audit.entries_size(), 1);
  EXPECT_EQ(audit.entries(0).jobs(), 24'000);
}

TEST(Teams, ABulkCancelDoesNotResumeAParentOnALaterPage) {
  OneWorker rig("", 1);
  rig.Submit(1);
  v1::JobSpec later;
  *later.mutable_delay() = ToProto(Duration(std::chrono::hours(1)));
  rig.Submit(8'000, later);
  v1::Ack ack;
  ack.set_token(1);
  ack.set_ending(v1::Attempt::WAITING);
  ack.mutable_wait()->add_jobs()->set_type("leaf");
  rig.Acknowledge(rig.worker, ack);
  EXPECT_EQ(CancelAll(rig, {}), 8'002);
  EXPECT_THAT(rig.worker.held, ::testing::IsEmpty());
}

class SlowWatcher : public ::testing::Test {
 protected:
  SlowWatcher() {
    rig_.on_message = [this](const core::Message& message, Agent* /*agent*/) {
      if (message.to != stream_) return;
      const auto& response =
          dynamic_cast<v1::WatchResponse&>(*std::get<core::Response>(message.body));
      unwritten_ += response.ByteSizeLong();
      fell_behind_ += response.fell_behind() ? 1 : 0;
      for (const v1::Event& event : response.events()) told_[event.id()] = event.job().state();
    };
  }

  void ReadAll() {
    while (unwritten_ > 0) {
      rig_.Apply(core::Written{std::exchange(unwritten_, 0)}, stream_);
      while (rig_.Round()) continue;
    }
  }

  OneWorker rig_{"", 1};
  const core::CallId stream_ = rig_.NewCall();
  size_t unwritten_ = 0;
  int fell_behind_ = 0;
  std::map<uint64_t, v1::Job::State> told_;
};

TEST_F(SlowWatcher, IsSentABoundedAmountAndThenCatchesUp) {
  core::Watch watch{.first = true};
  watch.message.mutable_filter();
  rig_.Send(watch, stream_);
  constexpr size_t kJobs = kMaxKeptChanges * 6 / 10;
  std::vector<v1::JobSpec> jobs(kMaxJobsPerRequest);
  for (size_t n = 0; n < kJobs;) {
    for (v1::JobSpec& job : jobs) {
      job.set_type("idle");
      job.set_key(std::to_string(++n));
      *job.mutable_expires() = ToProto(Duration(std::chrono::seconds(1)));
    }
    rig_.Apply(rig_.Prepare(jobs), rig_.NewCall());
    rig_.Round();
  }
  rig_.Advance(std::chrono::seconds(2));
  EXPECT_LT(unwritten_, 3 * kWatchWindowBytes);
  EXPECT_EQ(fell_behind_, 0);

  ReadAll();
  EXPECT_EQ(fell_behind_, 1);
  EXPECT_EQ(
      std::ranges::count(told_, v1::Job::FAILED, [](const auto& each) { return each.second; }),
      kJobs);
}

TEST_F(SlowWatcher, OfIdsLosesNoEnding) {
  rig_.Submit(30'000);
  for (uint64_t id = 1; id <= 30'000;) {
    core::Watch watch{.first = id == 1};
    for (size_t n = 0; n < kMaxJobsPerRequest; ++n) watch.message.add_ids(id++);
    rig_.Send(watch, stream_);
  }
  CancelAll(rig_, {});
  EXPECT_LT(unwritten_, 3 * kWatchWindowBytes);
  ReadAll();
  EXPECT_EQ(
      std::ranges::count(told_, v1::Job::CANCELLED, [](const auto& each) { return each.second; }),
      30'000);
}

// As release 0.1.0 leaves it: it adds and sweeps jobs with no thought for the index.
TEST(Teams, TheIndexIsRebuiltByAMigration) {
  OneWorker rig("", 1);
  rig.Submit(3'000, {},
             [](v1::JobSpec& job, uint64_t n) { job.set_tenant(n % 2 == 0 ? "even" : "odd"); });
  const Ids even = JobsOf(rig, "even");
  ASSERT_EQ(even.size(), 1'500);
  const std::string census = rig.disk().Census();

  auto& disk = const_cast<MemoryDisk&>(rig.disk());
  core::Records records(disk);
  records.Put(core::Table::kMeta, core::kFormatRow, "1");
  for (uint64_t id = 500; id < 2'500; ++id)
    records.Delete(core::Table::kTenants, core::NumberRow(id));
  records.Put(core::Table::kTenants, core::NumberRow(2), "odd");
  records.Put(core::Table::kTenants, core::NumberRow(9'999), "swept");
  disk.Commit(records.TakeChanges());

  PowerCut(rig);
  // It is asked before the first round, and so before any of it has been rebuilt.
  v1::ListRequest request;
  request.mutable_filter()->set_tenant("even");
  request.mutable_filter()->set_max_id(1'000);
  request.set_page_size(kMaxPageSize);
  EXPECT_EQ(rig.Ask<v1::ListResponse>(request)->jobs_size(), 500);
  EXPECT_EQ(JobsOf(rig, "even"), even);
  EXPECT_EQ(rig.disk().Census(), census);
}

TEST(SetKeys, AreBoundedInNumber) {
  OneWorker rig("pools: {plan: {limit: 1, per_tenant: true}}", 1);
  v1::SetPoolRequest request;
  request.set_name("plan");
  request.set_limit(2);
  for (size_t i = 0; i < kMaxSetKeys; ++i) {
    request.set_key(std::to_string(i));
    rig.Apply(request, rig.NewCall());
    if (i % kMaxCallsPerRound == 0) rig.Round();
  }
  rig.Settle();
  request.set_limit(3);
  EXPECT_EQ(rig.Ask<v1::SetPoolResponse>(request)->key().limit(), 3);
  request.set_key("new");
  EXPECT_TRUE(absl::IsResourceExhausted(rig.Ask<v1::SetPoolResponse>(request).status()));

  v1::ResetPoolRequest reset;
  reset.set_name("plan");
  reset.set_key("0");
  EXPECT_EQ(rig.Ask<v1::ResetPoolResponse>(reset)->key().limit(), 1);
  EXPECT_TRUE(rig.Ask<v1::SetPoolResponse>(request).ok());
}

}  // namespace
}  // namespace weir::testing

#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <string>
#include <vector>

#include "coordinator/core/jobs/urls.h"
#include "tests/scenarios/output_rig.h"

namespace weir::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::Not;
using v1::Attempt;

class Output : public OutputRig {
 protected:
  template <typename Request>
  static Request For(uint64_t id) {
    Request request;
    request.set_id(id);
    return request;
  }

  v1::Job Get(uint64_t id) { return Ask<v1::GetResponse>(For<v1::GetRequest>(id))->job(); }
  std::string LastError(uint64_t id) { return Get(id).errors().rbegin()->error(); }

  absl::Status Checkpoint(const Emitter& worker, uint32_t keep) {
    v1::SaveRequest request;
    request.set_instance("w1");
    request.set_token(worker.grant.token());
    request.set_number(++saves_);
    request.set_checkpoint("x");
    request.set_keep_output(keep);
    return Ask<v1::SaveResponse>(request).status();
  }

  void ConfineTo(const std::string& tenant) {
    const auto key = std::make_shared<v1::ApiKey>();
    key->mutable_confinement()->add_tenants(tenant);
    caller.key = key;
  }

  // To the limit, as 64 chunks of "x".
  void Fill(Emitter& worker) {
    const std::string chunk(kMiB - kChunkOverheadBytes, 'x');
    for (uint32_t i = 0; i < 64; ++i) Emit(worker, i, {chunk});
  }

 private:
  uint32_t saves_ = 0;
};

TEST_F(Output, ChunksAreShownAtOnceAndStoredTogether) {
  const uint64_t id = Submit();
  Follower& reader = Open(id);
  EXPECT_EQ(Read(reader), "");
  Emitter& worker = Connect();
  for (uint32_t i = 0; i < 3; ++i) {
    Emit(worker, i, {std::to_string(i)});
    EXPECT_EQ(Read(reader), std::to_string(i));
  }
  EXPECT_EQ(commits, 0);
  Advance(500ms);
  EXPECT_EQ(commits, 1);
  EXPECT_EQ(worker.stored[worker.grant.token()], 3);
  EXPECT_THAT(disk.Census(), HasSubstr("output=1"));

  Emit(worker, 3, {"3"});
  EXPECT_EQ(Stored(id), "0 1 2 3 RUNNING");
  Emit(worker, 4, {"4"});
  Ack(worker, Attempt::SUCCEEDED);
  EXPECT_EQ(Read(Open(id, reader.cursor)), "3 4 SUCCEEDED");
  EXPECT_EQ(Ask<v1::StatsResponse>(v1::StatsRequest())->output_readers(), 1);
  EXPECT_EQ(Read(reader), "3 4 SUCCEEDED");
  const v1::StatsResponse stats = Ask<v1::StatsResponse>(v1::StatsRequest()).value();
  EXPECT_EQ(stats.output_readers(), 0);
  EXPECT_EQ(std::ranges::find(stats.types(), "job", &v1::TypeStats::name)->output_chunks(), 5);
  EXPECT_THAT(Ask<v1::ExplainResponse>(For<v1::ExplainRequest>(id))->reasons(),
              ::testing::Contains("it has output; read that with `weir output 1`"));
  EXPECT_EQ(Read(Open(id, "7")), "INVALID_ARGUMENT");
}

TEST_F(Output, ManyFeedsAreStoredAFewAtATime) {
  Emitter& worker = Connect();
  for (int i = 0; i < 100; ++i) {
    Submit();
    Emit(worker, 0, {"a"});
  }
  Advance(500ms);
  EXPECT_EQ(worker.stored.size(), 32);
  const uint64_t first = worker.stored.begin()->first;
  Send(worker, Chunks(first, 1, {"b"}));
  for (int i = 0; i < 3; ++i) Advance(10ms);
  EXPECT_EQ(worker.stored.size(), 100);
  EXPECT_EQ(worker.stored[first], 1);
  Advance(500ms);
  EXPECT_EQ(worker.stored[first], 2);
}

TEST_F(Output, AStalledDiskHoldsUpNoChunk) {
  Emitter& worker = Connect();
  Follower& reader = Open(Submit());
  Read(reader);
  Emit(worker, 0, {"a"});
  StallDisk(true);
  Flush(worker);
  Emit(worker, 1, {"b"});
  EXPECT_EQ(Read(reader), "a b");
  EXPECT_TRUE(worker.stored.empty());
  StallDisk(false);
  EXPECT_GE(worker.stored[worker.grant.token()], 1);
}

TEST_F(Output, ACursorOutlastsChunksThatWereOnlyShown) {
  const uint64_t id = Submit();
  Emitter& worker = Connect();
  Follower& reader = Open(id);
  Emit(worker, 0, {"a"});
  Flush(worker);
  Emit(worker, 1, {"b", "c"});
  EXPECT_EQ(Read(reader), "a b c");
  PowerCut();
  EXPECT_EQ(Read(reader), "UNAVAILABLE");

  Follower& again = Open(id, reader.cursor);
  EXPECT_EQ(Read(again), "");
  Emitter& back = Connect();
  Emit(back, 0, {"a", "b"});
  EXPECT_EQ(Read(again), "");
  Emit(back, 2, {"c", "d"});
  EXPECT_EQ(Read(again), "d");

  // This time the worker is lost too.
  PowerCut();
  Follower& last = Open(id, again.cursor);
  ASSERT_TRUE(Ask<v1::CancelResponse>(For<v1::CancelRequest>(id)).ok());
  EXPECT_EQ(Read(last), "restarted a CANCELLED");
}

TEST_F(Output, AWorkerThatSendsOnlyWhatIsStoredIsToldSo) {
  Submit();
  Emit(Connect(), 0, {"a", "b"});
  Emitter& back = Connect();
  Emit(back, 0, {"a"});
  Flush(back);
  EXPECT_EQ(back.stored[back.grant.token()], 2);
}

TEST_F(Output, ARetryKeepsWhatCameBeforeTheLastWaitOrCheckpoint) {
  const uint64_t id = Submit();
  Emitter& worker = Connect();
  Follower& reader = Open(id);
  Emit(worker, 0, {"a"});
  Ack(worker, Attempt::WAITING);
  Advance(1s);
  EXPECT_EQ(worker.grant.output_bytes(), 17);
  Emit(worker, 0, {"b"});
  EXPECT_EQ(Read(reader), "a b");
  const std::string at_checkpoint = reader.cursor;
  Emit(worker, 1, {"c"});
  EXPECT_EQ(Checkpoint(worker, 1).message(), "keep_output: is 1, but only 0 chunks are stored");
  Flush(worker);
  ASSERT_TRUE(Checkpoint(worker, 1).ok());
  ASSERT_TRUE(Checkpoint(worker, 0).ok());
  EXPECT_EQ(Read(reader), "c");

  Ack(worker, Attempt::FAILED);
  EXPECT_EQ(Read(reader), "restarted a b");
  Advance(1s);
  EXPECT_EQ(worker.grant.output_bytes(), 34);
  Emit(worker, 0, {"C"});
  Ack(worker, Attempt::REJECTED);
  EXPECT_EQ(Read(reader), "C FAILED");
  EXPECT_EQ(Read(Open(id, at_checkpoint)), "C FAILED");

  auto retry = For<v1::RetryRequest>(id);
  ASSERT_TRUE(Ask<v1::RetryResponse>(retry).ok());
  EXPECT_THAT(Stored(id), ::testing::MatchesRegex("a b (WAITING|RUNNING)"));
  ASSERT_TRUE(Ask<v1::CancelResponse>(For<v1::CancelRequest>(id)).ok());
  retry.set_from_start(true);
  ASSERT_TRUE(Ask<v1::RetryResponse>(retry).ok());
  EXPECT_THAT(disk.Census(), Not(HasSubstr("output")));
}

TEST_F(Output, OnlyTheHolderOfARunningGrantIsHeard) {
  const uint64_t id = Submit();
  Emitter& worker = Connect();
  Emitter& other = Connect("w2");
  Follower& reader = Open(id);
  Read(reader);
  const uint64_t token = worker.grant.token();
  Send(other, Chunks(token, 0, {"forged"}));
  Flush(other);
  EXPECT_EQ(other.stored[token], 1);
  Emit(worker, 0, {"a"});
  EXPECT_EQ(Read(reader), "a");

  ASSERT_TRUE(Ask<v1::CancelResponse>(For<v1::CancelRequest>(id)).ok());
  Emit(worker, 1, {"late"});
  EXPECT_EQ(Read(reader), "CANCELLED");
  Flush(worker);
  EXPECT_EQ(worker.stored[token], 2);
  EXPECT_EQ(Stored(id), "a CANCELLED");
}

TEST_F(Output, AReaderFollowsASuccessorOnlyIfItMay) {
  Emitter& worker = Connect();
  const uint64_t id = Submit("doc", "k", "acme");
  Follower& anyone = Open(id);
  store::OutputUrlCall call;
  call.mutable_request()->set_id(id);
  call.set_public_url("http://weir");
  const std::string url =
      Ask<v1::GetOutputUrlResponse>(core::CallTo<core::GetOutputUrl>(call))->url();
  v1::ReadOutputRequest by_link;
  by_link.set_url_token(url.substr(url.rfind('/') + 1));
  by_link.set_follow(true);
  Follower& link = Open(by_link);
  ConfineTo("acme");
  Follower& owner = Open(id);
  ConfineTo("other");
  EXPECT_EQ(Read(Open(id)), "NOT_FOUND");
  caller = {};
  Emit(worker, 0, {"a"});
  for (Follower* each : {&anyone, &link, &owner}) EXPECT_EQ(Read(*each), "a");

  Submit("doc", "k", "acme");
  Ack(worker, Attempt::FAILED);
  Emit(worker, 0, {"b"});
  for (Follower* each : {&anyone, &link, &owner}) EXPECT_EQ(Read(*each), "restarted b");

  Submit("doc", "k", "other");
  Ack(worker, Attempt::FAILED);
  Emit(worker, 0, {"secret"});
  EXPECT_EQ(Read(anyone), "restarted secret");
  for (Follower* each : {&link, &owner}) EXPECT_EQ(Read(*each), "NOT_FOUND");
}

TEST_F(Output, AnAttemptThatBreaksARuleFails) {
  Submit("many");
  const uint64_t batched = Submit("many");
  Emitter& worker = Connect();
  Emit(worker, 0, {"a"});
  Flush(worker);
  EXPECT_EQ(Stored(batched), "FAILED");
  EXPECT_THAT(LastError(batched), HasSubstr("a batch or a holder can't emit"));

  const uint64_t large = Submit();
  v1::WorkRequest request = Chunks(worker.grant.token(), 0, {"a", std::string(kMiB + 1, 'x'), "b"});
  request.add_acks()->set_token(worker.grant.token());
  request.mutable_acks(0)->set_ending(Attempt::SUCCEEDED);
  Send(worker, request);
  EXPECT_EQ(Stored(large), "a FAILED");
  EXPECT_EQ(LastError(large), "output: a chunk of 1048577 bytes is over the limit of 1048576");

  const uint64_t gap = Submit();
  Emit(worker, 1, {"b"});
  Ack(worker, Attempt::SUCCEEDED);
  EXPECT_EQ(Stored(gap), "SCHEDULED");
  EXPECT_EQ(LastError(gap), "output.first: is 1, but only 0 chunks have come");
}

// The rig checks each round's budget.
TEST_F(Output, TheLargestIsReadAndDeletedInManyRounds) {
  Emitter& worker = Connect();
  const uint64_t id = Submit();
  Follower& slow = Open(id);
  Read(slow);
  Fill(worker);
  Emit(worker, 64, {""});
  EXPECT_EQ(LastError(id), "output: the job's is over the limit of 67108864 bytes");
  disk.bytes_read = 0;
  EXPECT_EQ(std::ranges::count(Read(slow), 'x'), 64);
  EXPECT_GT(disk.bytes_read, 63 * kMiB);

  commits = 0;
  Ack(worker, Attempt::CANCELLED);
  ASSERT_TRUE(Ask<v1::DeleteResponse>(For<v1::DeleteRequest>(id)).status().ok());
  EXPECT_GT(commits, 16);
  EXPECT_THAT(disk.Census(), Not(HasSubstr("output")));
}

TEST_F(Output, ADropGoesOnAfterACrashAndSparesTheNextAttempt) {
  const uint64_t id = Submit();
  Emitter& worker = Connect();
  Fill(worker);
  StallDisk(true);
  Ack(worker, Attempt::HANDED_BACK);
  for (int i = 0; i < 3; ++i) CommitOnce();
  ASSERT_THAT(disk.Census(), Not(HasSubstr("output-ends")));
  ASSERT_THAT(disk.Census(), HasSubstr("output="));
  PowerCut();
  StallDisk(false);
  Emitter& back = Connect();
  Emit(back, 0, {"a"});
  Ack(back, Attempt::SUCCEEDED);
  EXPECT_EQ(Stored(id), "a SUCCEEDED");
  Advance(2min);
  EXPECT_THAT(disk.Census(), Not(HasSubstr("output")));
}

TEST_F(Output, AJobThatEmitsNothingLeavesNoTombstone) {
  Emitter& worker = Connect();
  Follower& reader = Open(Submit());
  Read(reader);
  Ack(worker, Attempt::FAILED);
  Advance(1s);
  Ack(worker, Attempt::SUCCEEDED);
  EXPECT_EQ(Read(reader), "SUCCEEDED");
  Advance(2min);
  EXPECT_EQ(Stored(1), "NOT_FOUND");
  EXPECT_EQ(commits, 0);
}

TEST_F(Output, AFullDiskHandsTheJobBack) {
  Emitter& worker = Connect();
  const uint64_t id = Submit();
  free_bytes = 1;
  Emit(worker, 0, {"small"});
  EXPECT_EQ(Stored(id), "small RUNNING");
  Emit(worker, 1, {std::string(kSmallResultBytes, 'x')});
  Ack(worker, Attempt::SUCCEEDED);
  EXPECT_EQ(Stored(id), "QUEUED");
  EXPECT_EQ(Get(id).attempts(), 0);
}

TEST_F(Output, WhatPilesUpBehindAStalledDiskIsDroppedAndSentAgain) {
  Emitter& worker = Connect();
  const uint64_t id = Submit();
  StallDisk(true);
  const std::string chunk(kMiB - kChunkOverheadBytes, 'x');
  for (uint32_t i = 0; i < 12; ++i) Emit(worker, i, {chunk});
  Ack(worker, Attempt::SUCCEEDED);
  EXPECT_FALSE(worker.stream->ending());  // So its heartbeats are still answered.
  StallDisk(false);
  EXPECT_TRUE(absl::IsUnavailable(worker.stream->ending().value()));
  EXPECT_EQ(Get(id).state(), v1::Job::RUNNING);

  const uint32_t stored = worker.stored[worker.grant.token()];
  EXPECT_GT(stored, 0);
  Emitter& back = Connect();
  for (uint32_t i = stored; i < 12; ++i) Emit(back, i, {chunk});
  Ack(back, Attempt::SUCCEEDED);
  EXPECT_EQ(Stored(id), "x x x x x x x x x x x x SUCCEEDED");
}

TEST(Feeds, AllStreamsShareOneBound) {
  const auto memory = std::make_shared<core::Feeds::Memory>(3 * kMiB);
  std::list<core::Feeds> streams;
  for (int i = 0; i < 10; ++i) {
    v1::WorkRequest request;
    request.add_output()->set_token(1);
    request.mutable_output(0)->add_chunks()->mutable_data()->resize(kMiB);
    streams.emplace_back(memory).Add(request);
  }
  EXPECT_EQ(std::ranges::count(streams, false, &core::Feeds::overflowed), 3);
  streams.front().Close(1);
  std::next(streams.begin())->CloseAll();
  EXPECT_LT(memory->used, 2 * kMiB);
  streams.clear();
  EXPECT_EQ(memory->used, 0);
}

}  // namespace
}  // namespace weir::testing

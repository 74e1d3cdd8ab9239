#include <fmt/format.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "common/limits.h"
#include "worker/session.h"

namespace weir::test {
namespace {

// A session that runs the grants 1 and 2.
class SessionOutput : public ::testing::Test {
 protected:
  SessionOutput() {
    session.Open(now);
    v1::WorkResponse response;
    *response.mutable_lease()->mutable_length() = ToProto(Duration(std::chrono::seconds(8)));
    response.add_grants()->set_token(1);
    response.add_grants()->set_token(2);
    session.Receive(response, now);
  }

  void Emit(uint64_t token, int chunks = 1, size_t bytes = 1) {
    v1::Chunk chunk;
    chunk.set_data(std::string(bytes, 'x'));
    for (int i = 0; i < chunks; ++i) session.Emit(token, chunk);
  }

  void Finish(uint64_t token) {
    v1::Ack ack;
    ack.set_token(token);
    ack.set_ending(v1::Attempt::SUCCEEDED);
    session.Finish(std::move(ack), now);
  }

  void Stored(uint64_t token, uint32_t count) {
    v1::WorkResponse response;
    (*response.mutable_stored())[token] = count;
    session.Receive(response, now);
  }

  // All that it has to send, with "|" between requests. Chunks are TOKEN:FIRST+COUNT.
  std::string Sent() {
    std::vector<std::string> requests;
    while (const auto request = session.TakeRequest(now)) {
      std::vector<std::string> items;
      for (const v1::Emitted& each : request->output())
        items.push_back(fmt::format("{}:{}+{}", each.token(), each.first(), each.chunks_size()));
      if (request->flush_output()) items.emplace_back("flush");
      for (const v1::Ack& ack : request->acks())
        items.push_back(fmt::format("ack {}", ack.token()));
      if (request->has_heartbeat()) items.emplace_back("heartbeat");
      requests.push_back(absl::StrJoin(items, " "));
    }
    return absl::StrJoin(requests, " | ");
  }

  Session session{v1::Hello()};
  Time now;
};

TEST_F(SessionOutput, WhatIsNotStoredIsSentAgainBeforeTheAck) {
  Emit(1);
  EXPECT_EQ(Sent(), "1:0+1");
  Emit(1, 3);
  Finish(1);
  EXPECT_EQ(Sent(), "1:1+3 ack 1");
  Stored(1, 1);
  session.Open(now);
  EXPECT_EQ(Sent(), "1:1+3 ack 1");
  session.Open(now);
  Stored(1, 4);
  EXPECT_EQ(Sent(), "ack 1");
}

TEST_F(SessionOutput, AFloodHoldsUpOnlyItsOwnAck) {
  Emit(1, 6, kMaxChunkBytes);
  Finish(1);
  Emit(2);
  EXPECT_EQ(Sent(), "1:0+1 | 2:0+1 1:1+1 | 1:2+1 | 1:3+1 flush");
  Finish(2);
  now += std::chrono::seconds(1);
  EXPECT_EQ(Sent(), "ack 2 heartbeat");
  Stored(1, 4);
  EXPECT_EQ(Sent(), "1:4+1 | 1:5+1 ack 1");
}

TEST_F(SessionOutput, AConfirmedAckFreesTheWindow) {
  Emit(1, 4, kMaxChunkBytes);
  Finish(1);
  Sent();
  Emit(2);
  EXPECT_EQ(Sent(), "");
  v1::WorkResponse response;
  response.add_confirmed(1);
  session.Receive(response, now);
  EXPECT_EQ(Sent(), "2:0+1");
}

TEST_F(SessionOutput, ACheckpointAsksForItsChunksToBeStoredOnEveryStream) {
  EXPECT_TRUE(session.IsOutputStored(1, session.FlushOutput(1)));
  EXPECT_EQ(Sent(), "");
  Emit(1, 2);
  EXPECT_EQ(Sent(), "1:0+2");
  EXPECT_EQ(session.FlushOutput(1), 2);
  EXPECT_EQ(Sent(), "flush");
  session.Open(now);
  EXPECT_EQ(Sent(), "1:0+2 flush");
  EXPECT_FALSE(session.IsOutputStored(1, 2));
  Stored(1, 2);
  EXPECT_TRUE(session.IsOutputStored(1, 2));
}

TEST_F(SessionOutput, AStoppedGrantSendsNoMoreAndCannotSaveWhatItDropped) {
  Emit(1);
  EXPECT_EQ(Sent(), "1:0+1");
  Emit(1);
  session.StopAll(v1::Attempt::HANDED_BACK);
  Emit(2);
  EXPECT_EQ(Sent(), "");
  session.Open(now);
  EXPECT_EQ(Sent(), "");
  Stored(1, 1);
  EXPECT_FALSE(session.IsOutputStored(1, session.FlushOutput(1)));
  EXPECT_FALSE(session.IsOutputStored(2, session.FlushOutput(2)));
  Finish(1);
  EXPECT_EQ(Sent(), "ack 1");
}

}  // namespace
}  // namespace weir::test

#include "worker/session.h"

#include <gtest/gtest.h>

#include "weir/worker.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using Tokens = std::vector<uint64_t>;

Time At(Duration offset) { return Time(1h + offset); }

// A worker whose first heartbeat, at 0 s, got a lease of 10 s and the grant 1.
class Sessions : public ::testing::Test {
 protected:
  Sessions() {
    session.Open(At(0s));
    EXPECT_EQ(session.Receive(WithGrant(Lease(At(0s), 10s), 1), At(1s)).size(), 1);
  }

  static v1::WorkResponse Lease(Time sent_at, Duration length) {
    v1::WorkResponse response;
    response.mutable_lease()->set_number(2);
    response.mutable_lease()->set_sent_at(ToMicros(sent_at));
    *response.mutable_lease()->mutable_length() = ToProto(length);
    return response;
  }

  static v1::WorkResponse WithGrant(v1::WorkResponse response, uint64_t token) {
    response.add_grants()->set_token(token);
    return response;
  }

  v1::Attempt::Ending SucceedAt(Duration offset) {
    v1::Ack ack = Succeed();
    ack.set_token(1);
    return session.Finish(std::move(ack), At(offset));
  }

  Session session{v1::Hello()};
};

TEST_F(Sessions, WorkStopsBeforeTheLeaseEndsCountingFromTheHeartbeat) {
  EXPECT_EQ(session.NextDeadline(), At(8s));
  EXPECT_EQ(session.KillAt(), At(9s));
  session.Advance(At(8s));
  EXPECT_EQ(session.TakeOrders().stop, Tokens{1});
  EXPECT_EQ(SucceedAt(8s), v1::Attempt::LOST);
}

TEST_F(Sessions, ARenewalThatIsReadTooLateSavesNothing) {
  session.Receive(Lease(At(7s), 10s), At(12s));
  EXPECT_EQ(session.TakeOrders().stop, Tokens{1});
}

TEST_F(Sessions, AGrantThatArrivesWithoutALeaseIsHandedBack) {
  EXPECT_TRUE(session.Receive(WithGrant({}, 2), At(8s)).empty());
  const v1::Ack ack = session.TakeRequest(At(8s))->acks().at(0);
  EXPECT_EQ(ack.ending(), v1::Attempt::HANDED_BACK);
  EXPECT_FALSE(ack.interrupted());
}

TEST_F(Sessions, HeartbeatsAreTwiceAsFarApartWithNoWorkToLose) {
  EXPECT_EQ(session.SendAt(), At(1250ms));
  SucceedAt(1s);
  session.Receive(Lease(At(2s), 10s), At(2s));
  EXPECT_EQ(session.SendAt(), At(4500ms));
  session.Receive(WithGrant({}, 2), At(3s));
  EXPECT_EQ(session.SendAt(), At(3250ms));
}

TEST_F(Sessions, ANewStreamIsNotBlamedForTheSilenceOfTheLast) {
  session.Open(At(6s));
  v1::WorkResponse first;
  first.mutable_lease()->set_number(1);
  session.Receive(first, At(6s));
  EXPECT_EQ(session.SilentAt(), At(8500ms));
}

TEST_F(Sessions, EachGrantTimesOutInItsOwnTime) {
  v1::WorkResponse response = WithGrant(WithGrant(WithGrant({}, 2), 3), 4);
  for (int i = 0; const Duration timeout : {3s, 1s, 3s}) {
    *response.mutable_grants(i++)->mutable_timeout() = ToProto(timeout);
  }
  session.Receive(response, At(1s));
  for (const auto& [offset, tokens] : {std::pair(2s, Tokens{3}), std::pair(4s, Tokens{2, 4})}) {
    EXPECT_EQ(session.NextDeadline(), At(offset));
    session.Advance(At(offset));
    EXPECT_EQ(session.TakeOrders().stop, tokens);
  }
  EXPECT_EQ(session.NextDeadline(), At(8s));
}

TEST_F(Sessions, AnAckIsSentOnEachStreamUntilItIsConfirmed) {
  EXPECT_EQ(SucceedAt(2s), v1::Attempt::SUCCEEDED);
  for (int stream = 0; stream < 2; ++stream) {
    EXPECT_EQ(session.TakeRequest(At(2s))->acks_size(), 1);
    EXPECT_FALSE(session.TakeRequest(At(2s)));
    EXPECT_EQ(session.Open(At(2s)).hello().held_size(), 1);
  }
  EXPECT_EQ(session.TakeRequest(At(2s))->acks_size(), 1);
  v1::WorkResponse response;
  response.add_confirmed(1);
  session.Receive(response, At(2s));
  EXPECT_EQ(session.Open(At(2s)).hello().held_size(), 0);
}

}  // namespace
}  // namespace weir::test

#include "coordinator/loop/inbox.h"

#include <gmock/gmock.h>

#include "common/limits.h"

namespace weir::loop {
namespace {

using ::testing::ElementsAre;

// Whose commands the next round has. A Hangup's caller is negative.
std::vector<int64_t> NextRound(Inbox& inbox) {
  std::vector<int64_t> callers;
  for (const core::Command& command : inbox.Take(Time()).commands) {
    const auto from = static_cast<int64_t>(command.from);
    callers.push_back(std::holds_alternative<core::Hangup>(command.request) ? -from : from);
  }
  return callers;
}

void OfferJobs(Inbox& inbox, core::CallId from, size_t bytes) {
  ASSERT_EQ(inbox.Offer({from, core::Submit()}, bytes), absl::OkStatus());
}

TEST(Inbox, AFloodOfSubmissionsNeitherRefusesNorDelaysOtherCalls) {
  Inbox inbox;
  for (core::CallId from = 1; from <= 5; ++from) OfferJobs(inbox, from, kMaxUncommittedBytes / 4);
  EXPECT_TRUE(absl::IsResourceExhausted(inbox.Offer({6, core::Submit()}, 1)));
  EXPECT_EQ(inbox.Offer({7, v1::SetPausedRequest()}, 1), absl::OkStatus());
  EXPECT_EQ(inbox.Offer({8, v1::LeaveRequest()}, 1), absl::OkStatus());
  EXPECT_THAT(NextRound(inbox), ElementsAre(7, 8, 1));
}

TEST(Inbox, OtherCallsAreBoundedUntilTheyAreCommitted) {
  Inbox inbox;
  EXPECT_EQ(inbox.Offer({1, v1::GetRequest()}, kMaxUncommittedBytes + 1), absl::OkStatus());
  EXPECT_THAT(NextRound(inbox), ElementsAre(1));
  EXPECT_TRUE(absl::IsResourceExhausted(inbox.Offer({2, v1::GetRequest()}, 1)));
  EXPECT_THAT(NextRound(inbox), ElementsAre());
  EXPECT_EQ(inbox.Offer({3, v1::GetRequest()}, 1), absl::OkStatus());
}

TEST(Inbox, ARoundTakesWholeSubmissionsUntilItHasEnoughBytes) {
  Inbox inbox;
  OfferJobs(inbox, 1, 10 * kRoundBytes);
  for (core::CallId from = 2; from <= 5; ++from) OfferJobs(inbox, from, kRoundBytes / 2 - 1);
  EXPECT_THAT(NextRound(inbox), ElementsAre(1));
  EXPECT_THAT(NextRound(inbox), ElementsAre(2, 3, 4));
  EXPECT_THAT(NextRound(inbox), ElementsAre(5));
}

TEST(Inbox, AHangupFollowsItsCall) {
  Inbox inbox;
  for (core::CallId from = 1; from <= 3; ++from) OfferJobs(inbox, from, kRoundBytes);
  EXPECT_EQ(inbox.Offer({4, v1::WaitRequest()}, 1), absl::OkStatus());
  inbox.Withdraw(3);
  inbox.Withdraw(4);
  EXPECT_THAT(NextRound(inbox), ElementsAre(4, -4, 1));
  inbox.Withdraw(1);
  EXPECT_THAT(NextRound(inbox), ElementsAre(-1, 2));
  EXPECT_THAT(NextRound(inbox), ElementsAre(3));
  EXPECT_THAT(NextRound(inbox), ElementsAre(-3));
}

}  // namespace
}  // namespace weir::loop

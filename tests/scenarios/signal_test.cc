// Signals at their bounds, and the tokens of URLs.
#include <gmock/gmock.h>

#include "common/callback_token.h"
#include "coordinator/core/pipelines/signals.h"
#include "tests/scenarios/one_worker.h"

namespace weir::testing {
namespace {

class Signal : public ::testing::Test {
 protected:
  Signal() { rig_.Submit(1); }

  static core::Call To(uint64_t id, const std::string& name, const std::string& value = "") {
    v1::SendSignalRequest request;
    request.set_id(id);
    request.set_name(name);
    request.set_raw(value);
    return core::CallTo<core::SendSignal>(std::move(request));
  }

  // Their values count from 0.
  void SendMany(uint64_t id, const std::string& name, size_t count) {
    for (size_t i = 0; i < count; ++i) rig_.Apply(To(id, name, std::to_string(i)));
    rig_.Round();
  }

  std::string ErrorOf(core::Call call) {
    return MessageOf(rig_.Ask<v1::SendSignalResponse>(std::move(call)).status());
  }

  core::Acknowledge WaitFor(const std::string& name, std::optional<Duration> timeout = {}) {
    core::Acknowledge done;
    v1::Ack& ack = *done.acks.Add();
    ack.set_token(rig_.worker.held.extract(rig_.worker.held.begin()).key());
    ack.set_ending(v1::Attempt::WAITING);
    ack.mutable_wait()->set_signal(name);
    if (timeout) *ack.mutable_wait()->mutable_timeout() = ToProto(*timeout);
    return done;
  }

  std::string Take(const std::string& name) {
    rig_.Send(WaitFor(name, Duration::zero()), rig_.worker.stream);
    return rig_.Oldest().outcomes().page(0).result();
  }

  void PowerCut() {
    const ConfigPtr config = rig_.core().config();
    rig_.PowerOff();
    ASSERT_TRUE(rig_.PowerOn(config).ok());
  }

  OneWorker rig_{"types: {job: {on_duplicate: replace}}", 1};
};

TEST_F(Signal, EachBoundIsNamedAndNoneKeepsOutTheSignalThatIsAwaited) {
  SendMany(1, "a", kMaxQueuedSignals);
  EXPECT_THAT(ErrorOf(To(1, "a")), ::testing::HasSubstr("limit of 1000 signals named \"a\""));
  EXPECT_EQ(Take("a"), "0");
  EXPECT_EQ(ErrorOf(To(1, "a")), "");

  const std::string large(kMaxSignalBytes, 'x');
  for (size_t i = 1; i < kMaxJobSignalBytes / kMaxSignalBytes; ++i)
    ASSERT_EQ(ErrorOf(To(1, "large", large)), "");
  EXPECT_THAT(ErrorOf(To(1, "large", large)), ::testing::HasSubstr("limit of 64"));
  PowerCut();
  rig_.Connect(rig_.worker);
  for (size_t sent = kMaxQueuedSignals + 63; sent < kMaxJobSignals; ++sent)
    rig_.Apply(To(1, std::to_string(sent)));
  EXPECT_THAT(ErrorOf(To(1, "b")), ::testing::HasSubstr("limit of 10000 signals that"));

  rig_.Send(WaitFor("b"), rig_.worker.stream);
  EXPECT_EQ(ErrorOf(To(1, "b", "yes")), "");
  EXPECT_EQ(rig_.Oldest().outcomes().page(0).result(), "yes");
  rig_.SucceedAll();
  EXPECT_THAT(rig_.disk().Census(), ::testing::Not(::testing::HasSubstr("signals")));
}

TEST_F(Signal, ManyAreDroppedInStepsThatOutlastAPowerCut) {
  for (size_t name = 0; name < 3'000; ++name) rig_.Apply(To(1, std::to_string(name), "value"));
  rig_.Submit(1, {}, [](v1::JobSpec& job, uint64_t /*number*/) { job.set_key("1"); });
  rig_.Apply(WaitFor("z"), rig_.worker.stream);
  rig_.Round();
  ASSERT_THAT(rig_.disk().Census(), ::testing::HasSubstr("signals"));

  PowerCut();
  rig_.Connect(rig_.worker);
  EXPECT_THAT(rig_.disk().Census(), ::testing::Not(::testing::HasSubstr("signals")));
  EXPECT_EQ(rig_.Oldest().job_id(), 2);
  EXPECT_EQ(Take("0"), "");
}

TEST_F(Signal, ItsSenderIsToldIfTheJobWaitsForAnother) {
  rig_.Send(WaitFor("approved"), rig_.worker.stream);
  EXPECT_EQ(rig_.Ask<v1::SendSignalResponse>(To(1, "aproved"))->awaited_signal(), "approved");
  EXPECT_EQ(rig_.Ask<v1::SendSignalResponse>(To(1, "approved"))->awaited_signal(), "");
}

TEST_F(Signal, OneThatComesAsAWaitBeginsDoesNotPassAnEarlierOne) {
  SendMany(1, "a", 1);
  rig_.Apply(WaitFor("a"), rig_.worker.stream);
  rig_.Send(To(1, "a", "later"));
  EXPECT_EQ(rig_.Oldest().outcomes().page(0).result(), "0");
  EXPECT_EQ(Take("a"), "later");
}

TEST_F(Signal, ACallbackIsNotForAJobThatGetsItsIdAfterARollback) {
  v1::SendSignalRequest request;
  request.set_callback_token(NewCallbackToken(rig_.Oldest().callback_key(), "done"));
  OneWorker rolled_back("", 1);
  rolled_back.Advance(std::chrono::seconds(1));
  rolled_back.Submit(1);
  ASSERT_EQ(rolled_back.Oldest().job_id(), rig_.Oldest().job_id());
  EXPECT_TRUE(absl::IsNotFound(
      rolled_back.Ask<v1::SendSignalResponse>(core::CallTo<core::SendSignal>(request)).status()));
  EXPECT_EQ(ErrorOf(core::CallTo<core::SendSignal>(request)), "");
}

TEST(UrlToken, IsRefusedWithAnyChangeAndByAnyOtherStore) {
  const core::UrlTokens own(core::UrlTokens::NewSecret());
  const core::UrlTokens other(core::UrlTokens::NewSecret());
  const core::UrlTokens::Owner owner{7, TimeFromMicros(1)};
  const auto key = own.CallbackKey(owner);
  const std::string callback = NewCallbackToken({key.data(), key.size()}, "done");
  const std::string output = own.OutputToken({owner, kFirstWallTime});
  EXPECT_EQ(own.ReadCallback(callback).value().owner, owner);
  EXPECT_EQ(own.ReadOutput(output).value().expires_at, kFirstWallTime);
  EXPECT_FALSE(own.ReadOutput(callback) || own.ReadCallback(output));
  for (const std::string& token : {callback, output}) {
    EXPECT_FALSE(other.ReadCallback(token) || other.ReadOutput(token));
    for (size_t i = 0; i < token.size(); ++i) {
      std::string changed = token;
      changed[i] = changed[i] == 'A' ? 'B' : 'A';
      for (const std::string& bad : {changed, token.substr(0, i), token + '='})
        EXPECT_FALSE(own.ReadCallback(bad) || own.ReadOutput(bad)) << bad;
    }
  }
}

}  // namespace
}  // namespace weir::testing

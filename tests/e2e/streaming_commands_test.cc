// Output, signals and sequences, as commands and the C++ library use them.
#include <csignal>
#include <future>
#include <string>
#include <thread>

#include "tests/e2e/curl.h"
#include "tests/e2e/e2e.h"
#include "weir/worker.h"

namespace weir::test {
namespace {

class StreamingCommands : public EndToEnd {
 protected:
  void SetUp() override { fleet.StartCoordinator(kConfig); }

  // Serves the type "t" with a bash script. In it, `gate` waits for OpenGate.
  void Serve(const std::string& script) {
    fleet.Write("handler.sh", "set -eo pipefail; gate() { read -r <gate; }\n" + script);
    fleet.StartScript("mkfifo gate; exec weir worker --type t -- bash handler.sh")
        .Await("connected to the coordinator");
  }

  void OpenGate() { EXPECT_EQ(fleet.StartScript("echo >gate").Wait(), 0); }

  void AwaitInGet(const std::string& id, const std::string& text) {
    Eventually(text, [&] { return fleet.Weir({"get", id}).out.find(text) != std::string::npos; });
  }

  static constexpr const char* kConfig = "types: {t: {backoff: {initial: 1ms}}}";
};

TEST_F(StreamingCommands, StdinIsPassedOnAsItArrivesInWholeCharacters) {
  Serve(R"({ printf 'caf\xc3'; gate; printf '\xa9'; } | weir job emit
           weir job emit -- -x
           printf '{"a": 1}\n[]\n' | weir job emit --json
           weir job emit --json '{}'
           printf '\xff' | weir job emit --raw)");
  fleet.Submit("t", "a");
  Process& reader = fleet.Start({"output", "1", "--follow"});
  reader.Await("caf");
  OpenGate();
  EXPECT_EQ(reader.Wait(), 0);
  EXPECT_EQ(reader.out(), "café-x\n{\"a\": 1}\n[]\n{}\n\xff");
  EXPECT_EQ(fleet.Weir({"output", "1", "--json", "--cursor", "1-4"}).out,
            R"({"cursor":"1-5","json":"[]"}
{"cursor":"1-6","json":"{}"}
{"cursor":"1-7","raw":"/w=="}
)");
  const std::string url = fleet.Weir({"output", "1", "--url"}).out;
  EXPECT_THAT(Curl(url.substr(0, url.size() - 1)).body, HasSubstr("data: \"caf\""));
}

TEST_F(StreamingCommands, ARetryKeepsWhatCameBeforeTheCheckpointAndTheReaderIsTold) {
  Serve(R"(if weir job checkpoint; then weir job emit second; exit 65; fi
           weir job emit kept,; weir job checkpoint 1; weir job emit dropped,; gate; exit 1)");
  fleet.Submit("t", "a");
  Process& reader = fleet.Start({"output", "1", "--follow"});
  reader.Await("dropped,");
  OpenGate();
  EXPECT_EQ(reader.Wait(), 1);
  EXPECT_EQ(reader.out(), "kept,dropped,kept,second");
  EXPECT_THAT(reader.err(), HasSubstr("its output starts again"));
  EXPECT_THAT(reader.err(), HasSubstr("job 1 failed after 2 attempts: exit status 65"));
  EXPECT_EQ(fleet.Weir({"output", "1"}).out, "kept,second");
}

TEST_F(StreamingCommands, NoControlSequenceReachesATerminal) {
  Serve(R"(printf 'a\e[2J\tb\r\n' | weir job emit; printf '\xc2\x9b\x9b' | weir job emit --raw)");
  fleet.Finished(fleet.Submit("t", "a"));
  Process& shown = fleet.StartScript("exec script -qec 'weir output 1' /dev/null");
  EXPECT_EQ(shown.Wait(), 0);
  EXPECT_EQ(shown.out(), "a\\x1b[2J\tb\r\n\\u009b\uFFFD\r\n");
  EXPECT_EQ(fleet.Weir({"output", "1"}).out, "a\x1b[2J\tb\r\n\xc2\x9b\x9b");
}

TEST_F(StreamingCommands, AMistakeFailsTheAttemptAndTooMuchOutputRejectsTheJob) {
  Serve(R"sh(eval "$(cat)" || true)sh");
  const auto error_of = [&](const std::string& script, const char* attempts = "1") {
    return fleet.Weir({"submit", "t", "--raw", script, "--max-attempts", attempts, "--wait"});
  };
  EXPECT_THAT(error_of(R"(printf 'caf\xc3' | weir job emit)"), FailsWith("give --raw"));
  EXPECT_THAT(error_of("weir job emit --json '{'"), FailsWith("output: "));
  EXPECT_THAT(error_of("weir job sleep 1s; weir job wait-for-signal a"),
              FailsWith("can wait for nothing else"));
  EXPECT_THAT(error_of("printf '\"%01100000d\"' 0 | weir job emit --json", "5"),
              FailsWith("failed: output: a chunk of 1100002 bytes is over the limit"));
}

TEST_F(StreamingCommands, ACommandTakesSignalsAndCallbacksAndTellsATimeoutApart) {
  Serve(R"sh(weir job results | weir job emit || true
             case "$(weir job checkpoint)" in
               '') weir job wait-for-signal approved --checkpoint 1 ;;
               1) weir job callback-url done >url; weir job wait-for-signal done --checkpoint 2 ;;
               2) weir job wait-for-signal never --timeout 1ms --checkpoint 3 ;;
             esac)sh");
  fleet.Submit("t", "a");
  AwaitInGet("1", "the signal approved");
  EXPECT_THAT(fleet.Weir({"list"}).out, HasSubstr("WAITING (for approved)"));
  EXPECT_THAT(fleet.Weir({"stats"}).out, HasSubstr("1 waiting for a signal"));
  EXPECT_EQ(fleet.Weir({"signal", "--type", "t", "--key", "a", "approved", "[1]"}).out,
            "sent approved to job 1\n");
  AwaitInGet("1", "the signal done");
  const std::string url = fleet.Read("url");
  EXPECT_EQ(Post(url.substr(0, url.size() - 1), "7").status / 100, 2);
  EXPECT_EQ(fleet.Weir({"output", "1", "--follow"}).out,
            R"({"signal":"approved","timed_out":false,"result":"[1]"}
{"signal":"done","timed_out":false,"result":"7"}
{"signal":"never","timed_out":true}
)");
  EXPECT_THAT(fleet.Weir({"signal", "1", "late"}), FailsWith("job 1"));
  EXPECT_THAT(fleet.Weir({"signal", "approved"}), FailsWith("is not a job's id"));
}

TEST_F(StreamingCommands, CancellingAFailedJobFreesItsSequence) {
  Serve(R"sh([ "$(cat)" = good ] || exit 65)sh");
  fleet.Weir({"submit", "t", "--raw", "bad", "--sequence", "s"});
  fleet.Weir({"submit", "t", "--raw", "good", "--sequence", "s"});
  fleet.Weir({"submit", "t", "--raw", "good"});
  AwaitInGet("1", "its sequence, until");
  const std::string list = fleet.Weir({"list", "--sequence", "s"}).out;
  EXPECT_THAT(list, HasSubstr("FAILED (blocking)"));
  EXPECT_THAT(list, HasSubstr("WAITING (behind 1)"));
  EXPECT_THAT(list, Not(HasSubstr("\n3 ")));
  EXPECT_THAT(fleet.Weir({"cancel", "1"}).out, HasSubstr("no longer holds up sequence \"s\""));
  EXPECT_EQ(fleet.Finished(2).state(), v1::Job::SUCCEEDED);

  fleet.Weir({"submit", "t", "--raw", "bad", "--sequence", "s"});
  EXPECT_EQ(
      fleet.Weir({"submit", "t", "--raw", "good", "--sequence", "s", "--skip-failed", "--wait"})
          .code,
      0);
  EXPECT_THAT(fleet.Weir({"submit", "t", "1", "--sequence", ""}), FailsWith("is empty"));
  EXPECT_THAT(fleet.Weir({"cancel", "--type", "t", "--sequence", "", "-y"}), FailsWith("is empty"));
}

TEST_F(StreamingCommands, EveryChunkArrivesOnceThoughTheCoordinatorIsKilledInMidStream) {
  constexpr int kChunks = 3'000;  // With their padding, more than a worker's window.
  std::promise<void> killed;
  const auto text = [](int n) { return fmt::format("{:4000}", n); };
  Worker worker({.endpoint = fleet.address()});
  worker.HandleJobs("t", [&](RunningJob& job) {
    if (job.grant().has_outcomes()) return Succeed(job.grant().outcomes().page(0).result());
    for (int n = 0; n < kChunks; ++n) {
      if (n == kChunks / 2) killed.get_future().wait_for(kPatience);
      EXPECT_TRUE(job.Emit(text(n)).ok());
    }
    EXPECT_TRUE(job.Checkpoint("saved").ok());
    return WaitForSignal("go");
  });
  const std::jthread running([&](const std::stop_token& stop) { worker.Run(stop).IgnoreError(); });

  v1::ReadOutputRequest request;
  request.set_id(fleet.Submit("t", "a"));
  request.set_follow(true);
  v1::SendSignalRequest signal;
  signal.set_id(request.id());
  signal.set_name("go");
  signal.set_raw("early");
  Must(fleet.client().SendSignal(signal));
  int read = 0;
  const absl::Status status = fleet.client().ReadOutput(request, [&](const auto& response) {
    EXPECT_FALSE(response.restarted());
    for (const v1::Emitted& emitted : response.output()) {
      for (const v1::Chunk& chunk : emitted.chunks()) {
        if (chunk.data() != text(read)) return false;
        if (++read != 10) continue;
        fleet.coordinator().Signal(SIGKILL);
        fleet.coordinator().Wait();
        killed.set_value();
        fleet.StartCoordinator(kConfig);
      }
    }
    return true;
  });
  EXPECT_TRUE(status.ok()) << status;
  EXPECT_EQ(read, kChunks);
  EXPECT_EQ(fleet.Finished(request.id()).result(), "early");
}

}  // namespace
}  // namespace weir::test

#include "common/limits.h"
#include "tests/e2e/e2e.h"

namespace weir::test {
namespace {

using Errors = EndToEnd;

TEST_F(Errors, BadJobsNameTheFieldAndTheBound) {
  fleet.StartCoordinator("max_value: 1MiB\npools: {gpu: 2}\ntypes: {small: {max_queued: 1}}");
  EXPECT_THAT(fleet.Weir({"submit", "t", "{oops"}), FailsWith("payload: invalid JSON"));
  EXPECT_THAT(fleet.Weir({"submit", "t", "1", "--pool", "gpus"}),
              FailsWith(R"(no pool named "gpus" (did you mean "gpu"?))"));
  EXPECT_THAT(fleet.Weir({"submit", "t", "1", "--pool", "gpu=3"}),
              FailsWith(R"(weight 3 is over the limit of pool "gpu", 2)"));
  EXPECT_THAT(fleet.Weir({"submit", "t", "1", "--key", "\xff"}), FailsWith("is not UTF-8"));
  EXPECT_THAT(fleet.Weir({"submit", "fetch", "{}"}),
              FailsWith(R"(must be JSON with the field "url")"));
  EXPECT_THAT(fleet.Weir({"run", "--pool", "gpus", "--", "true"}).err, HasSubstr("no pool named"));
  EXPECT_THAT(fleet.client()
                  .Submit(RawJob("t", std::string(kMaxPayloadBytes + 1, 'x')))
                  .status()
                  .ToString(),
              HasSubstr("1048577 bytes is over the limit of 1048576; raise max_value"));
  EXPECT_EQ(fleet.Weir({"list"}).out, "no jobs\n");

  fleet.Submit("small", "first");
  const absl::Status full = fleet.client().Submit(JsonJob("small", "2")).status();
  EXPECT_TRUE(absl::IsResourceExhausted(full));
  EXPECT_THAT(std::string(full.message()), HasSubstr("retry later or raise max_queued"));
}

TEST_F(Errors, BadLinesAreReportedByPositionAndTheRestGoIn) {
  fleet.StartCoordinator("max_value: 1MiB");
  const std::string huge = '"' + std::string(2 * kMaxPayloadBytes, 'x') + '"';
  const std::string file = fleet.Write("jobs.jsonl",
                                       "\xEF\xBB\xBF"
                                       "1\r\n\r\n{oops\r\n" +
                                           huge + "\r\n2");
  const Output output = fleet.Weir({"submit", "t", "--jsonl", file});
  EXPECT_EQ(output.out, "2 created, 2 refused\n");
  EXPECT_THAT(output, FailsWith("jobs.jsonl:3: payload: invalid JSON"));
  EXPECT_THAT(output, FailsWith("jobs.jsonl:4: payload: size: 2097154 bytes is over the limit"));
  EXPECT_EQ(Must(fleet.client().Get(1)).spec().json(), "1");
  EXPECT_EQ(Must(fleet.client().Get(2)).spec().json(), "2");
}

TEST_F(Errors, AFullQueueIsReportedOnceForAWholeFile) {
  fleet.StartCoordinator("max_queued: 2");
  const Output output = fleet.Weir({"submit", "t", "--jsonl", "-"}, "1\n2\n3\n4\n{oops\n6\n");
  EXPECT_EQ(output.out, "2 created, 4 refused\n");
  EXPECT_THAT(output, FailsWith("stdin:3: the coordinator has 2 jobs unfinished"));
  EXPECT_THAT(output, FailsWith("stdin:5: payload: invalid JSON"));
  EXPECT_THAT(output, FailsWith("no room for 3 jobs in all, the last at stdin:6"));
  EXPECT_THAT(output.err, testing::Not(HasSubstr("stdin:4")));
}

TEST_F(Errors, OneJsonValueOverManyLinesIsNotTakenForPayloads) {
  fleet.StartCoordinator();
  for (const char* text : {"[\n  1,\n  2\n]\n", "[\"\\\"]\",\n2\n]",
                           "\n[{\"a\": 1},\r\n{\"a\": 2}\r\n]", "{\n\"a\": [\n1\n]}"}) {
    EXPECT_THAT(fleet.Weir({"submit", "t", "--jsonl", "-"}, text),
                FailsWith("this is JSON over many lines"));
  }
  EXPECT_EQ(fleet.Weir({"list"}).out, "no jobs\n");
  const Output arrays = fleet.Weir({"submit", "t", "--jsonl", "-"}, "[1]\r[\"[\"]\r\r[3\r");
  EXPECT_EQ(arrays.out, "2 created, 1 refused\n");
  EXPECT_THAT(arrays, FailsWith("stdin:4: payload: invalid JSON"));
  EXPECT_THAT(fleet.Weir({"submit", "t", "--jsonl", fleet.Path("")}), FailsWith("Is a directory"));
}

TEST_F(Errors, ABadConfigGivesFileLineFieldAndCause) {
  const std::string file =
      fleet.Write("bad.yaml", "pools:\n  gpu: 1\ntypes:\n  embed:\n    pools: [gpus]\n");
  const char* error =
      R"(bad.yaml:5: types.embed.pools: no pool named "gpus" (did you mean "gpu"?))";
  EXPECT_THAT(fleet.Weir({"config", "check", file}), FailsWith(error));
  EXPECT_THAT(fleet.Weir({"coordinator", "--data", fleet.Path("d"), "--listen", "127.0.0.1:0",
                          "--config", file}),
              FailsWith(error));
  EXPECT_THAT(fleet.Weir({"config", "check", fleet.Write("empty.yaml", "")}).out,
              HasSubstr("a reload would refuse it"));
  EXPECT_THAT(fleet.Weir({"config", "check", fleet.Path("none.yaml")}), FailsWith("No such file"));
}

TEST_F(Errors, ASecondCoordinatorIsRefusedTheFolderAndThePort) {
  fleet.StartCoordinator();
  EXPECT_THAT(fleet.Weir({"coordinator", "--data", fleet.Path("data"), "--listen", "127.0.0.1:0"}),
              FailsWith("is in use by another coordinator"));
  EXPECT_THAT(
      fleet.Weir({"coordinator", "--data", fleet.Path("other"), "--listen", fleet.address()}),
      FailsWith("cannot listen on " + fleet.address()));
  EXPECT_EQ(fleet.Submit("t", "still serving"), 1);
}

TEST_F(Errors, ACoordinatorThatIsDownIsNamed) {
  fleet.StartCoordinator().Signal(SIGTERM);
  EXPECT_EQ(fleet.coordinator().Wait(), 0);
  const std::string error =
      "cannot reach the coordinator at " + fleet.address() + "; start one with `weir dev`";
  EXPECT_THAT(fleet.Weir({"stats"}), FailsWith(error));
  const Output run = fleet.Weir({"run", "--pool", "db", "--", "true"});
  EXPECT_EQ(run.code, 125);
  EXPECT_THAT(run.err, HasSubstr(error));
}

TEST_F(Errors, ALowDiskRefusesSubmissionsButNotAcknowledgements) {
  fleet.StartCoordinator();
  fleet.StartWorker("t", upstream.Command(), {"--slots", "1"});
  fleet.Submit("t", "before");
  fleet.Submit("t", "held");
  fleet.Write("weir.yaml", "min_free_bytes: 1000000000000000000");
  fleet.coordinator().Await("config reloaded");
  EXPECT_THAT(fleet.Weir({"submit", "t", "1"}), FailsWith("under min_free_bytes"));
  upstream.Answer();
  EXPECT_EQ(fleet.Finished(1).state(), v1::Job::SUCCEEDED);

  EXPECT_THAT(fleet.Weir({"explain", "2"}).out, HasSubstr("nothing is granted"));
  EXPECT_THAT(fleet.Weir({"stats"}).out, HasSubstr("and grants are held"));
  fleet.Write("weir.yaml", "min_free_bytes: 1");
  upstream.Answer();
  EXPECT_EQ(fleet.Finished(2).state(), v1::Job::SUCCEEDED);
}

TEST_F(Errors, BadUsageSaysWhatToDo) {
  fleet.StartCoordinator();
  EXPECT_THAT(fleet.Weir({"worker", "--type", "t"}), FailsWith("give the command after --"));
  EXPECT_THAT(fleet.Weir({"worker", "--type", "t", "--", "no-such-tool"}),
              FailsWith("no such command"));
  EXPECT_THAT(fleet.Weir({"submit", "t"}), FailsWith("give one payload"));
  EXPECT_THAT(fleet.Weir({"submit", "t", "1", "--delay", "5"}).err, HasSubstr("--delay: "));
  EXPECT_EQ(fleet.Weir({"get", "one"}).code, 2);
  fleet.Start({"worker", "--type", "fetch"}, {"INGEST_MAX_CONCURRENCY=9"})
      .Await("this variable has no effect here variable=INGEST_MAX_CONCURRENCY");
}

}  // namespace
}  // namespace weir::test

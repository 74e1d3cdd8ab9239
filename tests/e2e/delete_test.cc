#include <csignal>

#include "tests/e2e/e2e.h"

namespace weir::test {
namespace {

class Deleting : public EndToEnd {
 protected:
  std::string Script(const std::string& script) {
    Process& process = fleet.StartScript("set -e; " + script);
    EXPECT_EQ(process.Wait(), 0) << script << "\n" << process.err();
    return process.out();
  }

  void StartScriptWorker(const std::string& type, const std::string& script) {
    fleet
        .StartScript(fmt::format("exec weir worker --type {} -- bash {}", type,
                                 fleet.Write(type + ".sh", script)))
        .Await("connected to the coordinator");
  }

  // Its command goes on until there is a file "stop".
  void StartJobThatIsSlowToStop() {
    StartScriptWorker("slow", R"(
      trap '' TERM; echo yes >started
      until [ -e stop ]; do sleep 0.02; done)");
    fleet.Submit("slow", "a");
    Eventually("it runs", [&] { return fleet.Read("started") == "yes\n"; });
  }

  // Each word of a doc's payload is a child.
  void StartDocWorker() {
    StartScriptWorker("doc", R"(
      weir job results && exit
      for word in $(cat); do weir job spawn word --raw $word --key $word; done)");
  }

  void AwaitState(uint64_t id, v1::Job::State state) {
    Eventually("the job's state", [&] {
      const absl::StatusOr<v1::Job> job = fleet.client().Get(id);
      return job.ok() && job->state() == state;
    });
  }

  bool IsGone(uint64_t id) { return absl::IsNotFound(fleet.client().Get(id).status()); }
};

TEST_F(Deleting, AFilterIsCountedFirstAndTakesJobsInAnyState) {
  fleet.StartCoordinator();
  Script(R"(
    seq 2500 | weir submit t --tenant acme --jsonl -; weir cancel 1
    weir submit t --tenant other --raw kept)");
  EXPECT_THAT(fleet.Weir({"delete", "--tenant", "acme"}),
              FailsWith("would delete 2500 jobs (1 cancelled, 2499 queued); to go on, give --yes"));
  EXPECT_THAT(fleet.Weir({"delete", "--tenant", "acme", "--type", "", "--yes"}),
              FailsWith("--type: is empty"));
  EXPECT_THAT(fleet.Weir({"delete", "--yes"}), FailsWith("give either an id"));
  EXPECT_THAT(fleet.Weir({"delete", "1", "--all", "--purge"}), FailsWith("give either an id"));
  EXPECT_EQ(Script("weir delete --tenant acme --yes; weir count"), "deleted 2500 jobs\n1\n");
  EXPECT_THAT(fleet.Weir({"delete", "1"}), FailsWith("job 1"));
  EXPECT_EQ(fleet.Type("t").deleted(), 2500);
}

TEST_F(Deleting, ItWaitsForACommandThatIsSlowToStop) {
  fleet.StartCoordinator();
  StartJobThatIsSlowToStop();
  Process& deleting = fleet.Start({"delete", "1"});
  deleting.Await("waiting for 1 job");
  EXPECT_THAT(fleet.Weir({"stats"}).out, HasSubstr("being deleted: 1 job"));
  EXPECT_EQ(deleting.out(), "");
  fleet.Write("stop", "");
  EXPECT_EQ(deleting.Wait(), 0);
  EXPECT_EQ(deleting.out(), "deleted job 1\n");
  EXPECT_TRUE(IsGone(1));
}

TEST_F(Deleting, ItGoesOnAfterARestartThoughNobodyAsksAgain) {
  fleet.StartCoordinator();
  StartJobThatIsSlowToStop();
  Process& deleting = fleet.Start({"delete", "--type", "slow", "--yes"});
  deleting.Await("waiting for 1 job");
  for (Process* victim : {&deleting, &fleet.coordinator()}) {
    victim->Signal(SIGKILL);
    victim->Wait();
  }
  fleet.StartCoordinator();
  fleet.Write("stop", "");
  Eventually("it is gone", [&] { return IsGone(1); });
  EXPECT_EQ(Must(fleet.client().Stats()).deleting(), 0);
}

TEST_F(Deleting, DescendantsGoTooAndAreComputedAgain) {
  fleet.StartCoordinator("types: {word: {cache_for: 1h}}");
  StartScriptWorker("book", "weir job results || weir job spawn doc --raw 'a b'");
  StartDocWorker();
  fleet.StartWorker("word", {"cat"});
  EXPECT_EQ(Script("weir submit book --raw 1 --wait >/dev/null; weir count"), "4\n");
  EXPECT_THAT(Script("weir submit word --raw a --key a"), HasSubstr("cached"));
  EXPECT_EQ(Script("weir delete 1; weir count"), "deleted job 1\n0\n");
  EXPECT_THAT(Script("weir submit word --raw a --key a"), HasSubstr("created"));
}

TEST_F(Deleting, AChildThatAnotherParentWantsStays) {
  fleet.StartCoordinator();
  StartDocWorker();
  Script("weir submit doc --raw 'own shared'");
  AwaitState(3, v1::Job::QUEUED);
  Script("weir submit doc --raw shared");
  Eventually("it has two parents",
             [&] { return Must(fleet.client().Get(3)).awaited_by_size() == 2; });
  Script("weir delete 1");
  EXPECT_TRUE(IsGone(1));
  EXPECT_TRUE(IsGone(2));
  fleet.StartWorker("word", {"cat"});
  EXPECT_THAT(fleet.Finished(4).result(), HasSubstr(R"("result":"shared")"));
}

TEST_F(Deleting, AVersionThatHasOutlivedItsJobGoes) {
  fleet.StartCoordinator("types: {t: {retention: 1ms, remember_for: 1h}}");
  fleet.StartWorker("t", {"cat"});
  const auto submit = [&](const char* key) {
    return Script(fmt::format("weir submit t --raw x --key {} --version 1", key));
  };
  submit("gone");
  submit("kept");
  Eventually("they are swept", [&] { return IsGone(1) && IsGone(2); });
  EXPECT_THAT(fleet.Weir({"delete", "--key", "gone"}), FailsWith("to go on, give --yes"));
  EXPECT_EQ(Script("weir delete --key gone --yes"), "deleted 0 jobs, and 1 key that had no job\n");
  EXPECT_THAT(submit("gone"), HasSubstr("created"));
  EXPECT_THAT(submit("kept"), HasSubstr("unchanged"));
}

TEST_F(Deleting, AWatchedFolderGoesWithItsTenantAndTheAuditLogKeepsNoText) {
  fleet.StartCoordinator("");
  fleet.StartWorker("docs", {"true"});
  fleet.Write("in/secret-name", "x");
  const std::string watch =
      "weir watch '" + fleet.Path("in") + "' --type docs --tenant acme --once --settle 10ms";
  EXPECT_THAT(Script(watch), HasSubstr("ingested secret-name"));
  EXPECT_THAT(Script(watch), testing::Not(HasSubstr("secret-name")));
  EXPECT_EQ(Script("weir delete --tenant acme --text secret-name --yes"), "deleted 1 job\n");
  EXPECT_THAT(Script("weir audit"),
              testing::AllOf(HasSubstr("delete"), testing::Not(HasSubstr("secret-name"))));
  EXPECT_THAT(Script(watch), HasSubstr("ingested secret-name"));
}

TEST_F(Deleting, AConfinedKeyDeletesOnlyItsOwnAndOnlyAnAdminPurges) {
  const std::string admin(20, 'a');
  const std::string confined(20, 'c');
  const std::string submitter(20, 's');
  const std::string keys =
      fleet.Write("keys", fmt::format("admin:{}\nsubmit,read:{}:name=web:tenants=acme\nsubmit:{}\n",
                                      admin, confined, submitter));
  fleet.StartCoordinator("", {}, {"--api-keys", keys});
  const auto as = [&](const std::string& key, const Words& words) {
    return fleet.Weir(words + Words{"--api-key", key});
  };
  for (const char* tenant : {"acme", "globex", "initech", "hooli"})
    as(admin, {"submit", "t", "--raw", tenant, "--tenant", tenant});

  EXPECT_THAT(as(confined, {"delete", "2"}), FailsWith("job 2"));
  EXPECT_THAT(as(confined, {"delete", "--all", "--yes", "--purge"}),
              FailsWith("nothing was deleted"));
  EXPECT_EQ(as(confined, {"delete", "--all", "--yes"}).out, "deleted 1 job\n");
  EXPECT_EQ(as(admin, {"count"}).out, "3\n");

  for (const Words& wide : {Words{"--all"}, Words{"--type", "t"}})
    EXPECT_THAT(as(submitter, Words{"delete", "--yes"} + wide), FailsWith("needs the role admin"));
  EXPECT_EQ(as(submitter, {"delete", "--tenant", "hooli", "--yes"}).out, "deleted 1 job\n");

  const Output refused = as(submitter, {"delete", "2", "--purge"});
  EXPECT_EQ(refused.out, "deleted job 2\n");
  EXPECT_THAT(refused, testing::AllOf(FailsWith("the deletion is done, but the purge"),
                                      FailsWith("with the role admin")));
  const Output purged = as(admin, {"delete", "--purge"});
  EXPECT_EQ(purged.code, 0);
  EXPECT_THAT(purged.out, testing::ContainsRegex("purged; what remains:\n.*  the audit log"));
  EXPECT_EQ(as(admin, {"count"}).out, "1\n");
}

}  // namespace
}  // namespace weir::test

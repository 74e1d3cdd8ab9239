#include <poll.h>

#include <csignal>
#include <filesystem>
#include <functional>

#include "tests/e2e/e2e.h"
#include "tests/harness/s3_server.h"
#include "tests/harness/sockets.h"

namespace weir::test {
namespace {

class Backups : public EndToEnd {
 protected:
  void LoseTheCoordinator() {
    fleet.coordinator().Signal(SIGKILL);
    fleet.coordinator().Wait();
    std::filesystem::remove_all(fleet.Path("data"));
  }

  // Gives a restore all of the file "backup" but its checksum, and kills it once `wrote` holds.
  void KillARestore(const std::string& flags, const std::function<bool()>& wrote,
                    const Words& environment = {}) {
    std::string script;
    for (const std::string& variable : environment)
      script += fmt::format("export '{}'; ", variable);
    Process& restore = fleet.StartScript(
        script +
        "rm -f pipe; mkfifo pipe; exec 3<>pipe; head -c -32 backup >pipe 2>&- 3>&- & "
        "exec weir restore - --data data <pipe " +
        flags);
    Eventually("the restore has written a blob", wrote);
    restore.Signal(SIGKILL);
    restore.Wait();
  }
};

TEST_F(Backups, ARestoreKeepsTheLimitAndIssuesHigherIdsAndTokens) {
  const std::string yaml = "lease: 2s\nrestart_grace: 2s\npools: {p: 1}\ntypes: {t: {pools: [p]}}";
  fleet.StartCoordinator(yaml);
  const std::string payload(900'000, 'x');
  for (const std::string& digit : Names("", 5))
    Must(fleet.client().Submit(RawJob("big", digit + payload)));
  const uint64_t saved = fleet.Submit("t", "saved");
  ASSERT_THAT(fleet.Weir({"backup", fleet.Path("backup")}).out, HasSubstr("saved "));

  // The backup knows of neither this job nor this holder, which stays frozen in its visit.
  const uint64_t lost = fleet.Submit("t", "lost");
  Process& holder = fleet.Start(Words{"run", "--pool", "p", "--"} + upstream.Command());
  upstream.AwaitActive(1);
  holder.Signal(SIGSTOP);
  LoseTheCoordinator();
  ASSERT_EQ(fleet.Weir({"restore", fleet.Path("backup"), "--data", fleet.Path("data")}).code, 0);
  fleet.StartCoordinator(yaml);
  fleet.StartWorker("t", Shell(R"(echo $WEIR_FENCE; "$@")") + Words{"-"} + upstream.Command());

  upstream.AwaitVisits(2);
  upstream.Answer();
  EXPECT_GT(std::stoull(fleet.Finished(saved).result()), 1);
  EXPECT_EQ(upstream.peak(), 1);
  EXPECT_GT(fleet.Submit("other", "new"), lost + 1);
  EXPECT_TRUE(Must(fleet.client().Get(5)).spec().raw() == "4" + payload);
}

TEST_F(Backups, HoldLargeValues) {
  fleet.StartCoordinator();
  const std::string payload = std::string(3 << 20, 'x') + "the end";
  const uint64_t id = Must(fleet.client().Submit(RawJob("t", payload))).id();
  ASSERT_EQ(fleet.Weir({"backup", fleet.Path("backup")}).code, 0);
  LoseTheCoordinator();
  const Words restore = {"restore", fleet.Path("backup"), "--data", fleet.Path("data")};
  EXPECT_THAT(fleet.Weir(restore + Words{"--blobs", "bucket"}), FailsWith("s3://BUCKET/PREFIX"));
  ASSERT_EQ(fleet.Weir(restore).code, 0);
  fleet.StartCoordinator();
  EXPECT_TRUE(Must(fleet.client().Get(id)).spec().raw() == payload);
}

TEST_F(Backups, FinishWithoutDamagedLargeValuesAndNameTheirJobs) {
  fleet.StartCoordinator();
  const auto payload = [](int job) { return std::string(3 << 20, static_cast<char>('0' + job)); };
  const auto file = [&](int job) {
    return "data/blobs/" + Must(fleet.client().WithReferences().Get(job)).spec().blob().id();
  };
  for (const int job : {1, 2, 3}) Must(fleet.client().Submit(RawJob("t", payload(job))));
  fleet.Write(file(1), payload(0));
  std::filesystem::remove(fleet.Path(file(3)));
  EXPECT_THAT(fleet.Weir({"backup", fleet.Path("backup")}),
              FailsWith("the backup lacks 2 large values of jobs 1, 3"));
  const std::string earlier = fleet.Write("earlier", "whole");
  EXPECT_THAT(fleet.Weir({"backup", earlier}), FailsWith("the backup lacks"));
  EXPECT_EQ(std::filesystem::file_size(earlier), 5);
  EXPECT_GT(std::filesystem::file_size(earlier + ".incomplete"), payload(2).size());
  LoseTheCoordinator();

  const Output restored =
      fleet.Weir({"restore", fleet.Path("backup"), "--data", fleet.Path("data")});
  ASSERT_EQ(restored.code, 0) << restored.err;
  EXPECT_THAT(restored.err, HasSubstr("count=2"));
  fleet.StartCoordinator();
  EXPECT_TRUE(Must(fleet.client().Get(2)).spec().raw() == payload(2));
  for (const int job : {1, 3})
    EXPECT_THAT(fleet.client().Get(job).status().ToString(), HasSubstr("is missing"));
}

TEST_F(Backups, AKilledRestoresLargeValuesGoWithTheNextRestoreOrCoordinator) {
  fleet.StartCoordinator();
  const std::string payload(3 << 20, 'x');
  const uint64_t id = Must(fleet.client().Submit(RawJob("t", payload))).id();
  ASSERT_EQ(fleet.Weir({"backup", fleet.Path("backup")}).code, 0);
  const std::string file =
      fleet.Path("data/blobs/" + Must(fleet.client().WithReferences().Get(id)).spec().blob().id());
  const auto wrote = [&] { return std::filesystem::exists(file); };
  LoseTheCoordinator();
  KillARestore("", wrote);
  fleet.StartCoordinator();
  Eventually("it is swept", std::not_fn(wrote));

  LoseTheCoordinator();
  KillARestore("", wrote);
  const std::string list = fleet.Read("data/weir-restoring-blobs");
  ASSERT_EQ(fleet.Weir({"restore", fleet.Path("backup"), "--data", fleet.Path("data")}).code, 0);
  // As if this one was killed just after it had made the store.
  fleet.Write("data/weir-restoring-blobs", list);
  fleet.StartCoordinator();
  Eventually("the list is gone",
             [&] { return !std::filesystem::exists(fleet.Path("data/weir-restoring-blobs")); });
  EXPECT_EQ(Must(fleet.client().Stats()).blobs().to_delete(), 0);
  EXPECT_TRUE(Must(fleet.client().Get(id)).spec().raw() == payload);
}

TEST_F(Backups, ACopyInTheSameBucketNeverDeletesTheOriginalsLargeValues) {
  const S3Server s3(fleet.Path("s3"));
  const std::string bucket = "s3://bucket/weir";
  fleet.StartCoordinator("blobs: " + bucket, s3.environment());
  const std::string payload = std::string(3 << 20, 'x') + "the end";
  const uint64_t id = Must(fleet.client().Submit(RawJob("t", payload))).id();
  s3.Request("PUT", "/weir/journal/entry", "of a cluster");
  const Words original = s3.Keys();
  ASSERT_EQ(original.size(), 2);
  ASSERT_EQ(fleet.Weir({"backup", fleet.Path("backup")}).code, 0);
  LoseTheCoordinator();

  const Words restore = {"restore", fleet.Path("backup"), "--data", fleet.Path("data")};
  KillARestore("--blobs " + bucket, [&] { return s3.Keys().size() == 3; }, s3.environment());
  EXPECT_THAT(fleet.Weir(restore), FailsWith("cannot delete the large values of an unfinished"));
  ASSERT_EQ(fleet.Start(restore + Words{"--blobs", bucket}, s3.environment()).Wait(), 0);
  EXPECT_EQ(s3.Keys().size(), 3);
  EXPECT_FALSE(std::filesystem::exists(fleet.Path("data/blobs")));
  fleet.StartCoordinator("blobs: " + bucket, s3.environment());
  EXPECT_TRUE(Must(fleet.client().Get(id)).spec().raw() == payload);
  ASSERT_EQ(fleet.Weir({"delete", "--all", "--purge", "--yes"}).code, 0);
  EXPECT_EQ(s3.Keys(), original);
}

TEST_F(Backups, GoThroughPipesAndNeverReplaceWhatIsGood) {
  fleet.StartCoordinator();
  fleet.Submit("t", "job");
  EXPECT_EQ(fleet.StartScript("weir backup - | tee backup | weir restore - --data copy").Wait(), 0);
  EXPECT_THAT(fleet.Weir({"restore", fleet.Path("backup"), "--data", fleet.Path("data")}),
              FailsWith("already"));
  const std::string good = fleet.Read("backup");
  LoseTheCoordinator();
  EXPECT_THAT(fleet.Weir({"backup", fleet.Path("backup")}), FailsWith("cannot reach"));
  EXPECT_EQ(fleet.Read("backup"), good);
  EXPECT_EQ(
      fleet.Weir({"restore", "-", "--data", fleet.Path("data")}, good.substr(0, good.size() - 1))
          .code,
      1);
  EXPECT_FALSE(std::filesystem::exists(fleet.Path("data/weir-store")));
}

TEST_F(Backups, AnInterruptedOneLeavesOnlyTheEarlierFile) {
  const std::string path = fleet.Write("backups/nightly", "earlier");
  const auto files = [&] {
    return std::distance(std::filesystem::directory_iterator(fleet.Path("backups")), {});
  };
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    const auto silent = Listen();
    Process& backup =
        fleet.Start({"backup", path, "--address", fmt::format("127.0.0.1:{}", silent.second)});
    pollfd connection = {.fd = silent.first.get(), .events = POLLIN};
    Eventually("it has connected", [&] { return poll(&connection, 1, 0) == 1; });
    ASSERT_EQ(files(), 2);
    backup.Signal(signal);
    EXPECT_EQ(backup.Wait(), 128 + signal);
    ASSERT_EQ(files(), 1);
  }
  EXPECT_EQ(fleet.Read("backups/nightly"), "earlier");
}

}  // namespace
}  // namespace weir::test

#include <fstream>

#include "tests/e2e/watching.h"

namespace weir::test {
namespace {

class Folders : public Watching {
 protected:
  Folders() { StartEchoWorker(); }

  uint64_t Jobs() const { return (*fleet.Type("ingest").mutable_submissions())["CREATED"]; }
};

TEST_F(Folders, WhatChangedWhileTheWatcherWasDownIsFound) {
  for (const char* name : {"in/kept", "in/edited", "in/sub/deleted"}) fleet.Write(name, "old");
  Once();
  fleet.Write("in/edited", "new");
  fleet.Write("in/added", "new");
  fs::remove_all(fleet.Path("in/sub"));
  EXPECT_THAT(Once().out,
              testing::AllOf(HasSubstr("deleted sub/deleted\n"),
                             HasSubstr("2 ingested, 1 unchanged, 1 deleted, 0 failed")));
  EXPECT_EQ(Jobs(), 6);
}

TEST_F(Folders, NoRescanIgnoresThePastEvenInLaterScans) {
  fleet.Write("in/before", "x");
  Process& watcher = StartWatcher({"--no-rescan", "--poll", "20ms"});
  fleet.Write("in/after", "x");
  watcher.Await("ingested after");
  EXPECT_EQ(Jobs(), 1);
}

TEST_F(Folders, PollingFindsChangesWithoutEvents) {
  fleet.Write("in/kept", "x");
  Process& watcher = StartWatcher({"--poll", "20ms"});
  fleet.Write("in/sub/a", "one");
  watcher.Await("ingested sub/a: one");
  fs::remove(fleet.Path("in/sub/a"));
  watcher.Await("deleted sub/a");
  EXPECT_EQ(Jobs(), 3);
}

TEST_F(Folders, TheSafetyScanFindsWhatInotifyCannotSee) {
  fs::create_hard_link(fleet.Write("outside", "one"), fleet.Path("in/a"));
  Process& watcher = StartWatcher({"--rescan-every", "100ms"});
  watcher.Await("ingested a: one");
  fleet.Write("outside", "two");
  watcher.Await("ingested a: two");
  EXPECT_EQ(Jobs(), 2);
}

TEST_F(Folders, SlowWritersGetOneIngestOfTheFinalBytes) {
  fs::create_directory(fleet.Path("polled"));
  Process& watcher = StartWatcher({}, "2s");
  Process& poller =
      fleet.Start({"watch", fleet.Path("polled"), "--settle", "2s", "--poll", "100ms"});
  poller.Await("watching");
  const std::string text = "0123456789abcdef";
  fs::resize_file(fleet.Write("in/sized", ""), text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    std::ofstream(fleet.Path("in/appended"), std::ios::app) << text[i];
    std::ofstream(fleet.Path("polled/appended"), std::ios::app) << text[i];
    std::fstream(fleet.Path("in/sized")).seekp(static_cast<int>(i)) << text[i];
    std::this_thread::sleep_for(300ms);  // The writer's own pace.
  }
  watcher.Await(": " + text, 2);
  poller.Await(": " + text);
  EXPECT_EQ(Jobs(), 3);
}

TEST_F(Folders, AnOverflowIsReportedAndNothingIsMissed) {
  for (const char* name : {"in/deleted", "in/kept"}) fleet.Write(name, "x");
  Process& watcher = StartWatcher();
  watcher.Await("ingested", 2);
  watcher.Signal(SIGSTOP);
  size_t capacity = 0;
  std::ifstream("/proc/sys/fs/inotify/max_queued_events") >> capacity;
  std::array<std::ofstream, 2> noise = {std::ofstream(fleet.Path("in/.a")),
                                        std::ofstream(fleet.Path("in/.b"))};
  for (size_t i = 0; i < 2 * capacity; ++i) noise[i % 2] << 'x' << std::flush;
  fleet.Write("in/new/late", "x");
  fs::remove(fleet.Path("in/deleted"));
  watcher.Signal(SIGCONT);
  watcher.Await("too many changes at once");
  watcher.Await("ingested new/late");
  watcher.Await("deleted deleted");
  EXPECT_EQ(Jobs(), 4);
}

TEST_F(Folders, AMovedInTreeAndBrandNewFoldersAreIngested) {
  Process& watcher = StartWatcher();
  for (const std::string& name : Names("", 20)) fleet.Write("tree/" + name + "/deep/file", "x");
  fs::rename(fleet.Path("tree"), fleet.Path("in/tree"));
  for (const std::string& name : Names("in/new", 20)) fleet.Write(name + "/a/b/file", "x");
  watcher.Await("ingested", 40);
  fleet.Write("in/tree/7/deep/later", "x");
  watcher.Await("ingested tree/7/deep/later");
  EXPECT_EQ(Jobs(), 41);
}

TEST_F(Folders, SavesByRenameAreOneIngestUnderTheRealName) {
  fleet.Write("in/doc", "one");
  Process& watcher = StartWatcher({}, "1s");
  watcher.Await("ingested doc: one");
  fs::rename(fleet.Write("in/docXk3f9", "two"), fleet.Path("in/doc"));
  watcher.Await("ingested doc: two");
  fs::rename(fleet.Path("in/doc"), fleet.Path("in/doc~"));
  fleet.Write("in/doc", "three");
  watcher.Await("ingested doc: three");
  EXPECT_EQ(Jobs(), 3);
}

TEST_F(Folders, AFolderThatBecomesASymlinkIsDeletedAndNotFollowed) {
  fleet.Write("in/sub/a", "x");
  Once();
  fs::rename(fleet.Path("in/sub"), fleet.Path("outside"));
  fs::create_directory_symlink(fleet.Path("outside"), fleet.Path("in/sub"));
  EXPECT_EQ(Once().out, "deleted sub/a\n0 ingested, 0 unchanged, 1 deleted, 0 failed\n");
}

TEST_F(Folders, ARootThatGoesOfflineIsAnErrorUntilItIsBack) {
  for (const Words& mode : {Words{}, Words{"--poll", "20ms"}}) {
    const uint64_t before = Jobs();
    for (const char* name : {"in/a", "in/b"}) fleet.Write(name, std::to_string(before));
    Process& watcher = StartWatcher(mode);
    watcher.Await("ingested", 2);
    fs::rename(fleet.Path("in"), fleet.Path("away"));
    watcher.Await("cannot read the folder");
    fs::create_directory(fleet.Path("in"));
    watcher.Await("is empty but had 2 files");
    fleet.Write("away/a", "edited");
    fs::rename(fleet.Path("away"), fleet.Path("in"));
    watcher.Await("ingested a: edited");
    fleet.Write("in/b", "edited");
    watcher.Await("ingested b: edited");
    EXPECT_EQ(Jobs(), before + 4);
    watcher.Signal(SIGTERM);
    EXPECT_EQ(watcher.Wait(), 0);
  }
}

TEST_F(Folders, AnEmptyRootDeletesNothingUnlessThatIsAllowed) {
  for (const char* name : {"in/a", "in/b"}) fleet.Write(name, "x");
  Once();
  fs::remove_all(fleet.Path("in"));
  EXPECT_THAT(Once(), FailsWith("No such file"));
  fleet.Write("in/sub/left.tmp", "");
  EXPECT_THAT(Once(), FailsWith("use --allow-empty"));
  EXPECT_EQ(Jobs(), 2);
  EXPECT_THAT(Once({"--allow-empty"}).out, HasSubstr("2 deleted"));
}

TEST_F(Folders, ChangesWaitForACoordinatorThatIsDown) {
  Process& watcher = StartWatcher();
  fleet.coordinator().Signal(SIGKILL);
  fleet.coordinator().Wait();
  fleet.Write("in/a", "x");
  watcher.Await("cannot go on; trying again");
  fleet.StartCoordinator();
  EXPECT_EQ(watcher.Await("ingested a: "), "x");
}

TEST_F(Folders, ARenamedFoldersFilesAreIngestedBeforeTheyAreDeleted) {
  for (const std::string& name : Names("in/a/", 20)) fleet.Write(name, "x");
  Process& watcher = StartWatcher({}, "500ms");
  watcher.Await("ingested", 20);
  fs::rename(fleet.Path("in/a"), fleet.Path("in/b"));
  watcher.Await("deleted", 20);
  for (int id = 21; id <= 60; ++id)
    EXPECT_THAT(fleet.Finished(id).spec().key(), HasSubstr(id <= 40 ? "/in/b/" : "/in/a/"));
}

TEST_F(Folders, AFileThatIsOpenForWritingWaitsButNotForEver) {
  for (const Words& mode : {Words{}, Words{"--poll", "20ms"}}) {
    const uint64_t before = Jobs();
    const std::string name = std::to_string(before);
    Process& watcher = StartWatcher(mode + Words{"--settle-open", "1h"});
    std::ofstream copy(fleet.Path("in/copy" + name));
    copy << "half" << std::flush;
    fleet.Write("in/later" + name, "x");
    watcher.Await("ingested later" + name);
    copy << " and half";
    copy.close();
    EXPECT_EQ(watcher.Await("ingested copy" + name + ": "), "half and half");
    EXPECT_EQ(Jobs(), before + 2);
    watcher.Signal(SIGTERM);
    watcher.Wait();
  }
  std::ofstream log(fleet.Path("in/log"));
  log << "so far" << std::flush;
  EXPECT_THAT(Once({"--settle-open", "200ms"}).out, HasSubstr("ingested log: so far"));
}

TEST_F(Folders, ANameThatChangesOnlyItsCaseIsDeletedWhereCaseIsIgnored) {
  for (const Words& mode : {Words{}, Words{"--poll", "20ms"}}) {
    const std::string name = std::to_string(Jobs());
    fleet.Write("in/a" + name, "x");
    Process& watcher =
        fleet.Start(Words{"watch", fleet.Path("in"), "--settle", "50ms"} + mode, {OddHost()});
    watcher.Await("ingested a" + name);
    fs::rename(fleet.Path("in/a" + name), fleet.Path("in/A" + name));
    watcher.Await("deleted a" + name);
    watcher.Signal(SIGTERM);
    watcher.Wait();
  }
}

TEST_F(Folders, AShareThatIsUnmountedBelowTheRootDeletesNothing) {
  if (fleet.StartScript("unshare -rm true").Wait() != 0) GTEST_SKIP() << "it needs user namespaces";
  for (const char* name : {"in/local", "nas/a", "nas/b"}) fleet.Write(name, "x");
  fleet.Write("in/share/.empty", "");
  // Only the watcher sees the mount, so the worker gets its own copy.
  fleet.Stop();
  fleet.StartCoordinator();
  for (const char* name : {"copy/local", "copy/share/a", "copy/share/b"}) fleet.Write(name, "x");
  fleet.StartWorker("ingest", {"true"}, {"--root", fleet.Path("in") + "=" + fleet.Path("copy")});
  Process& watcher = fleet.StartScript(R"(mkfifo next; exec unshare -rm sh -c '
      mount --bind nas in/share
      (read _ <next; umount in/share; read _ <next; rm nas/b; mount --bind nas in/share) &
      exec weir watch in --settle 50ms --rescan-every 100ms')");
  watcher.Await("ingested", 3);
  fleet.Write("next", "\n");
  watcher.Await("is no longer mounted");
  EXPECT_THAT(Once(), FailsWith("use --allow-empty"));
  EXPECT_EQ(Jobs(), 3);
  fleet.Write("next", "\n");
  watcher.Await("deleted share/b");
  EXPECT_THAT(Once({"--allow-empty"}).out, HasSubstr("deleted share/a\n"));
}

class Releases : public Folders {
 protected:
  void Release(const std::string& name, const std::string& changing) {
    fleet.Write(name + "/docs/same", "same");
    fleet.Write(name + "/docs/changing", changing);
    fs::create_directory_symlink(name, fleet.Path("next"));
    fs::rename(fleet.Path("next"), fleet.Path("current"));
  }
  std::string Scan(const std::string& folder) {
    return fleet.Weir({"watch", fleet.Path(folder), "--once", "--settle", "0s"}).out;
  }
};

TEST_F(Releases, ARootThatIsRepointedIsFollowedAndOnlyChangesAreIngested) {
  Release("1", "one");
  Process& watcher = fleet.Start({"watch", fleet.Path("current"), "--settle", "50ms"});
  watcher.Await("ingested", 2);
  Release("2", "two");
  fs::remove_all(fleet.Path("1"));
  watcher.Await("ingested docs/changing: two");
  watcher.Await("unchanged docs/same");
  fleet.Write("2/later", "x");
  watcher.Await("ingested later");
  EXPECT_EQ(Jobs(), 5);
}

TEST_F(Releases, KeysThatWereMadeUnderTheTargetAreKept) {
  Release("1", "one");
  EXPECT_THAT(Scan("1"), HasSubstr("2 ingested"));
  EXPECT_THAT(Scan("current"), HasSubstr("0 ingested, 2 unchanged"));
  Release("2", "two");
  fs::remove_all(fleet.Path("1"));
  EXPECT_THAT(Scan("current/"), HasSubstr("1 ingested, 1 unchanged, 0 deleted"));
}

TEST_F(Releases, ASecondWayToAnOldTargetDeletesNothingOfTheFirst) {
  Release("1", "one");
  Scan("1");
  fleet.Write("2/docs/new", "new");
  Scan("current");
  Release("2", "two");
  EXPECT_THAT(Scan("current"), HasSubstr("2 ingested"));

  fs::create_directory_symlink("1", fleet.Path("previous"));
  EXPECT_THAT(Scan("previous"), HasSubstr("2 ingested, 0 unchanged, 0 deleted"));
  EXPECT_THAT(Scan("current"), HasSubstr("0 ingested, 3 unchanged, 0 deleted"));
  const Output direct = fleet.Weir({"watch", fleet.Path("1"), "--once", "--settle", "0s"});
  EXPECT_THAT(direct.out, HasSubstr("0 deleted"));
  EXPECT_THAT(direct.err, HasSubstr("last watched through a symlink"));
}

TEST_F(Releases, ASymlinkAboveTheRootAndOneInAWorkersRootAreFollowed) {
  Release("1", "one");
  fleet.Stop();
  fleet.StartCoordinator();
  fleet.StartWorker("ingest", Shell(R"(cat "$WEIR_FILE")"), {"--root", fleet.Path("current/docs")});
  EXPECT_THAT(Scan("current/docs"), HasSubstr("2 ingested"));
  Release("2", "two");
  EXPECT_THAT(Scan("current/docs"),
              testing::AllOf(HasSubstr("changing: two"), HasSubstr("1 ingested, 1 unchanged")));
}

}  // namespace
}  // namespace weir::test

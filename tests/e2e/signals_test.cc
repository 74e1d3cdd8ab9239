#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "tests/e2e/curl.h"
#include "tests/e2e/e2e.h"
#include "weir/worker.h"

namespace weir::test {
namespace {

class Signals : public EndToEnd {
 protected:
  std::jthread Serve(JobHandler handler) const {
    Worker worker({.endpoint = fleet.address()});
    worker.HandleJobs("t", std::move(handler));
    return std::jthread(
        [worker](const std::stop_token& stop) { EXPECT_TRUE(worker.Run(stop).ok()); });
  }

  static v1::SendSignalRequest Next(uint64_t id, const std::string& value) {
    v1::SendSignalRequest request;
    request.set_id(id);
    request.set_name("next");
    request.set_raw(value);
    request.set_request_id(value);
    return request;
  }

  void KillCoordinator() {
    fleet.coordinator().Signal(SIGKILL);
    fleet.coordinator().Wait();
  }
};

TEST_F(Signals, EachArrivesOnceAndInOrderThroughKills) {
  fleet.StartCoordinator();
  std::atomic<size_t> runs = 0;
  const std::jthread worker = Serve([&](RunningJob& job) {
    ++runs;
    std::string seen = job.grant().checkpoint();
    if (job.grant().has_outcomes()) seen += job.grant().outcomes().page(0).result();
    return seen.ends_with("end") ? Succeed(seen) : WaitForSignal("next", seen);
  });
  const uint64_t id = fleet.Submit("t", "k");
  const std::jthread sender([&, client = fleet.client()] {
    for (const std::string& value : Names(" ", 150) + Words{"end"}) {
      Eventually("it is sent", [&] { return client.SendSignal(Next(id, value)).ok(); });
    }
  });
  for (const size_t after : {10, 60}) {
    Eventually("it has taken more", [&] { return runs > after; });
    KillCoordinator();
    fleet.StartCoordinator();
  }
  std::string all;
  for (const std::string& value : Names(" ", 150)) all += value;
  EXPECT_EQ(fleet.Finished(id).result(), all + "end");
}

TEST_F(Signals, ABackupKeepsThemAndTheirUrlsWhichNoOtherStoreTakes) {
  const std::string yaml = "lease: 1s\nrestart_grace: 1s";
  fleet.StartCoordinator(yaml);
  const std::jthread worker = Serve([&](RunningJob& job) {
    const v1::Grant& grant = job.grant();
    if (grant.waits() == 0) {
      fleet.Write("url", Must(job.CallbackUrl("done")));
      return WaitForSignal("done");
    }
    const std::string value = grant.outcomes().page(0).result();
    return grant.waits() == 1 ? WaitForSignal("next", value) : Succeed(grant.checkpoint() + value);
  });
  const uint64_t id = fleet.Submit("t", "k");
  Must(fleet.client().SendSignal(Next(id, " early")));
  Eventually("it waits", [&] { return Must(fleet.client().Get(id)).awaited_signal() == "done"; });
  const std::string route = fleet.Read("url").substr(fleet.Read("url").find("/callbacks/"));
  ASSERT_EQ(fleet.Weir({"backup", fleet.Path("backup")}).code, 0);
  KillCoordinator();
  std::filesystem::remove_all(fleet.Path("data"));

  Fleet other;
  other.StartCoordinator("min_free_bytes: 1000000000000000000");
  EXPECT_EQ(Post(other.url() + route, "hook").status, 404);
  EXPECT_THAT(other.Weir({"signal", "1", "next"}), FailsWith("min_free_bytes"));

  ASSERT_EQ(fleet.Weir({"restore", fleet.Path("backup"), "--data", fleet.Path("data")}).code, 0);
  fleet.StartCoordinator(yaml);
  EXPECT_EQ(Post(fleet.url() + route, "hook").status / 100, 2);
  EXPECT_EQ(fleet.Finished(id).result(), "hook early");
}

}  // namespace
}  // namespace weir::test

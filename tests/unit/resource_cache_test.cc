#include "worker/resource_cache.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/limits.h"
#include "weir/worker.h"
#include "worker/session.h"

namespace weir::test {
namespace {

// Every resource is named "m:KEY". The log has "+KEY" for a load, and "-KEY" for an unload.
class CacheOfResources : public ::testing::Test {
 protected:
  void Open(uint32_t capacity) {
    const AnyLoader loader = [this](const LoadRequest& load) -> absl::StatusOr<std::any> {
      if (absl::Status status = before_load(load); !status.ok()) return status;
      Note("+" + load.key);
      return std::any(
          std::shared_ptr<void>(nullptr, [this, key = load.key](void*) { Note("-" + key); }));
    };
    cache.emplace(capacity, Loaders{{"m", loader}}, [this](const v1::Loaded& now) { held = now; });
  }

  // `job` is like "a=1 b=2".
  v1::Ack Run(
      const std::string& job, const std::function<void()>& work = [] {},
      const std::stop_token& stop = {}) {
    Resources wanted;
    for (const auto word : absl::StrSplit(job, ' '))
      wanted.push_back(ParseResource("m:" + std::string(word)).value());
    return cache->Use(wanted, stop, [&](const LoadedResources&) {
      work();
      return Succeed();
    });
  }

  void Note(const std::string& event) {
    const std::lock_guard lock(mutex);
    log.push_back(event);
  }
  std::string TakeLog() {
    const std::lock_guard lock(mutex);
    return absl::StrJoin(std::exchange(log, {}), " ");
  }

  std::function<absl::Status(const LoadRequest&)> before_load = [](const LoadRequest&) {
    return absl::OkStatus();
  };
  std::mutex mutex;
  std::vector<std::string> log;
  v1::Loaded held;
  std::optional<ResourceCache> cache;
};

TEST_F(CacheOfResources, UnloadsWhatWasUsedLeastLatelyAndAnAdapterBeforeItsBase) {
  Open(10);
  for (const char* job : {"base=8 a=1", "base=8 b=1", "base=8 a=1", "base=8 c=1"}) Run(job);
  EXPECT_EQ(TakeLog(), "+base +a +b -b +c");
  EXPECT_THAT(held.resources(), ::testing::ElementsAre("m:a=1", "m:c=1", "m:base=8"));
  EXPECT_EQ(held.loads().at(0).resource(), "m:c");
  Run("other=3 x=1");
  EXPECT_EQ(TakeLog(), "-a -c -base +other +x");
  cache.reset();
  EXPECT_EQ(TakeLog(), "-x -other");
}

TEST_F(CacheOfResources, WithNoCapacityHoldsOneJobsResources) {
  Open(0);
  Run("base=8 a=1", [&] { Run("base=8"); });
  Run("base=8 b=1");
  Run("base=8");
  EXPECT_EQ(TakeLog(), "+base +a -a +b");
}

TEST_F(CacheOfResources, KeepsTheSizeOfALoadUnlessAJobCouldThenNeverFit) {
  Open(10);
  for (const char* job : {"a=6", "a=2", "a=2 b=4"}) Run(job);
  EXPECT_THAT(held.resources(), ::testing::ElementsAre("m:b=4", "m:a=6"));
  Run("a=2 c=8");
  EXPECT_EQ(TakeLog(), "+a +b -b -a +a +c");
  EXPECT_THAT(Run("d=11").error(), ::testing::HasSubstr("11, which is over the worker's capacity"));
}

TEST_F(CacheOfResources, HoldsNoMoreThanCanBeReported) {
  Open(1'000'000);
  for (size_t i = 0; i <= kMaxLoaded; ++i) Run(std::to_string(i) + "=1");
  EXPECT_EQ(held.resources_size(), kMaxLoaded);
}

TEST_F(CacheOfResources, AJobThatWaitsForRoomCanBeStopped) {
  for (const uint32_t capacity : {0, 1}) {
    Open(capacity);
    TakeLog();
    Run("a=1", [&] {
      const std::jthread other([&](const std::stop_token& stop) {
        EXPECT_EQ(Run("b=1", [] {}, stop).ending(), v1::Attempt::FAILED);
      });
    });
    EXPECT_EQ(TakeLog(), "+a");
  }
}

TEST_F(CacheOfResources, ALoadThatIsCutShortIsNoFailureForOtherJobs) {
  Open(1);
  std::stop_source stop;
  std::future<v1::Ack> second;
  before_load = [&](const LoadRequest& load) {
    if (!load.stop.stop_possible()) return absl::OkStatus();
    second = std::async(std::launch::async, [&] { return Run("a=1"); });
    stop.request_stop();
    return absl::CancelledError("stopped");
  };
  Run("a=1", [] { ADD_FAILURE(); }, stop.get_token());
  EXPECT_EQ(second.get().ending(), v1::Attempt::SUCCEEDED);
}

TEST_F(CacheOfResources, AFailedLoadNamesItsResourceAndKeepsNoRoom) {
  Open(2);
  before_load = [](const LoadRequest& load) {
    if (load.key == "bad") throw std::runtime_error("no such file");
    return absl::OkStatus();
  };
  const v1::Ack ack = Run("a=1 bad=1");
  EXPECT_EQ(ack.load_failed(), "m:bad");
  EXPECT_EQ(ack.error(), R"(cannot load "m:bad": the loader threw: no such file)");
  Run("b=1");
  EXPECT_EQ(TakeLog(), "+a +b");
}

TEST_F(CacheOfResources, NeverOverfillsOrLoadsTwiceWhateverItIsGranted) {
  Open(3);
  std::atomic<int> loads = 0;
  before_load = [&](const LoadRequest&) {
    std::this_thread::yield();
    return ++loads % 7 == 0 ? absl::UnknownError("flaky") : absl::OkStatus();
  };
  std::vector<std::jthread> slots;
  slots.reserve(8);
  for (int slot = 1; slot <= 8; ++slot) {
    slots.emplace_back([this, slot] {
      std::minstd_rand random(slot);
      for (int i = 0; i < 100; ++i) {
        const std::string key = std::to_string(random() % 5);
        Run(random() % 2 == 0 ? key + "=1" : "base=1 " + key + "=1", [&] { Note("=" + key); });
      }
    });
  }
  slots.clear();
  std::set<std::string> gpu;
  for (const std::string& event : log) {
    ASSERT_EQ(gpu.contains(event.substr(1)), event[0] != '+') << event;
    if (event[0] == '+') gpu.insert(event.substr(1));
    if (event[0] == '-') gpu.erase(event.substr(1));
    ASSERT_LE(gpu.size(), 3);
  }
}

TEST(SessionThatLoads, TimesAJobFromTheEndOfItsLoadAndReportsEachLoadOnce) {
  using std::chrono::seconds;
  v1::Hello hello;
  hello.mutable_loaded();
  Session session(hello);
  EXPECT_TRUE(session.Open(Time()).hello().has_loaded());
  v1::WorkResponse response;
  *response.mutable_lease()->mutable_length() = ToProto(Duration(seconds(1'000)));
  v1::Grant& grant = *response.add_grants();
  grant.add_resources("m=1");
  *grant.mutable_timeout() = ToProto(Duration(seconds(1)));
  session.Receive(response, Time());

  const Time now(seconds(5));
  session.Advance(now);
  EXPECT_THAT(session.TakeOrders().stop, ::testing::IsEmpty());
  v1::Loaded loaded;
  loaded.add_resources("m=1");
  loaded.add_loads()->set_resource("m");
  session.ReportLoaded(loaded);
  session.StartTimeout(grant.token(), now);
  EXPECT_EQ(session.NextDeadline(), now + seconds(1));
  EXPECT_EQ(session.TakeRequest(now).value_or(v1::WorkRequest()).loaded().loads_size(), 1);
  EXPECT_FALSE(session.HasRequest(now));
  const v1::Loaded again = session.Open(now).hello().loaded();
  EXPECT_THAT(again.resources(), ::testing::ElementsAre("m=1"));
  EXPECT_EQ(again.loads_size(), 0);
}

}  // namespace
}  // namespace weir::test

// Real processes under random faults, while the scarce thing itself records how much of it is used.
#include <array>
#include <csignal>
#include <random>

#include "common/config.h"
#include "common/status.h"
#include "tests/e2e/e2e.h"
#include "tests/harness/proxy.h"

namespace weir::test {
namespace {

constexpr Duration kChaosLease = 2s;
constexpr int kLimit = 3;
constexpr const char* kChaosConfig = R"(
lease: 2s
restart_grace: 2s
pools: {p: 3}
types: {t: {pools: [p], max_attempts: 1000, backoff: {initial: 1ms, max: 10ms}}}
)";

class Chaos : public EndToEnd {
 protected:
  struct Member {
    std::unique_ptr<Proxy> proxy;
    Process* worker = nullptr;
  };
  struct Fault {
    const char* name;
    std::function<void(Member&)> start;
    std::function<void(Member&)> end;
  };

  void SetUp() override {
    fleet.StartCoordinator(kChaosConfig);
    for (Member& member : members_) {
      member.proxy = std::make_unique<Proxy>(fleet.address());
      Hire(member);
    }
  }

  // Each visit also counts against a pool named for its key, which shows two runs of one job at
  // once.
  void Hire(Member& member) {
    member.worker =
        &fleet.StartWorker("t", Shell(R"(exec "$@" "$WEIR_KEY=1")") + Words{"-"} + Visit(),
                           {"--address", member.proxy->address(), "--slots", "2"});
  }
  Words Visit() const {
    Words command = upstream.Command();
    command.pop_back();
    return command;
  }

  std::vector<Fault> Faults() {
    const auto to_worker = [](int signal) {
      return [=](Member& member) { member.worker->Signal(signal); };
    };
    const auto to_coordinator = [&](int signal) {
      return [=, this](Member&) { fleet.coordinator().Signal(signal); };
    };
    const auto link = [](Proxy::Link state) {
      return [=](Member& member) { member.proxy->Set(state); };
    };
    const auto restart = [&](Member&) {
      fleet.coordinator().Wait();
      fleet.StartCoordinator(kChaosConfig);
    };
    const auto rehire = [&](Member& member) {
      member.worker->Wait();
      Hire(member);
    };
    return {{"workers killed", to_worker(SIGKILL), rehire},
            {"workers frozen", to_worker(SIGSTOP), to_worker(SIGCONT)},
            {"links cut", link(Proxy::Link::kCut), link(Proxy::Link::kWhole)},
            {"links cut one way", link(Proxy::Link::kNoReplies), link(Proxy::Link::kWhole)},
            {"coordinators killed", to_coordinator(SIGKILL), restart},
            {"coordinators frozen", to_coordinator(SIGSTOP), to_coordinator(SIGCONT)},
            {"coordinators stopped", to_coordinator(SIGTERM), restart}};
  }

  // Goes on through the faults. A job counts once its submission is confirmed.
  void KeepSubmitting(const std::stop_token& stop) {
    const Client client = fleet.client();
    for (size_t next = 0; !stop.stop_requested(); ++next) {
      v1::JobSpec job = RawJob("t", "");
      job.set_key("job" + std::to_string(next));
      if (const auto answer = client.Submit(job); answer.ok()) confirmed_[job.key()] = answer->id();
      std::this_thread::sleep_for(20ms);
    }
  }

  Member& Busiest() {
    const v1::StatsResponse stats = Must(fleet.client().Stats());
    const auto running = [&](const Member& member) {
      const auto found = std::ranges::find_if(stats.workers(), [&](const v1::WorkerStats& worker) {
        return worker.name().ends_with(":" + std::to_string(member.worker->pid()));
      });
      return found == stats.workers().end() ? 0 : found->running();
    };
    return *std::ranges::max_element(members_, {}, running);
  }

  // Every kind of fault once, in a random order. The first time each outlasts the lease, and hits
  // work that never ends by itself, so that a permit given away too soon shows.
  void Round(std::mt19937& random, bool first) {
    std::vector<Fault> faults = Faults();
    std::ranges::shuffle(faults, random);
    for (const Fault& fault : faults) {
      if (first || random() % 2 == 0) {
        upstream.Behave({});
        upstream.AwaitActive(kLimit);
      }
      Member& victim = Busiest();
      fault.start(victim);
      std::this_thread::sleep_for(first ? kChaosLease * 5 / 4
                                        : kChaosLease * static_cast<int>(random() % 150) / 100);
      fault.end(victim);
      ++counts_[fault.name];
      Eventually("every worker is back",
                 [&] { return fleet.Type("t").workers() == members_.size(); });
      upstream.Behave({.work = 10ms});
      upstream.AwaitVisits(upstream.visits().size() + 20);
    }
  }

  std::array<Member, 3> members_;
  std::map<std::string, uint64_t> confirmed_;
  std::map<std::string, int> counts_;
};

TEST_F(Chaos, NoJobIsLostAndNoLimitIsOverrun) {
  const Duration length = Must(ParseDuration(ProcessEnvironment("CHAOS_FOR").value_or("0s")));
  std::mt19937 random(std::stoi(ProcessEnvironment("CHAOS_SEED").value_or("1")));
  {
    const std::jthread submitter([this](const std::stop_token& stop) { KeepSubmitting(stop); });
    const Time end = SteadyNow() + length;
    for (bool first = true; first || SteadyNow() < end; first = false) Round(random, first);
  }

  int lost = 0;
  int overlapped = 0;
  const Client client = fleet.client();
  for (const auto& [key, id] : confirmed_) {
    const absl::StatusOr<v1::Job> job = client.Wait(id, kPatience);
    lost += !job.ok() || job->state() != v1::Job::SUCCEEDED || job->spec().key() != key ||
            upstream.peak(key) == 0;
    overlapped += upstream.peak(key) > 1;
  }
  Eventually("no permit is held", [&] { return fleet.Pool("p").used() == 0; });
  EXPECT_EQ(lost, 0);
  EXPECT_EQ(overlapped, 0);
  EXPECT_EQ(upstream.peak(), kLimit);
  for (const auto& [name, count] : counts_) fmt::print("{} {}, ", count, name);
  fmt::print("{} jobs, {} runs, {} lost, {} overlapped, a peak of {} under a limit of {}\n",
             confirmed_.size(), upstream.visits().size(), lost, overlapped, upstream.peak(),
             kLimit);
}

}  // namespace
}  // namespace weir::test

// Prints what a grant and its Ack cost the core, in microseconds. Usage: MODELS WORKERS JOBS
#include <fmt/format.h>

#include <chrono>
#include <deque>
#include <random>

#include "common/config.h"
#include "common/status.h"
#include "coordinator/core/core.h"
#include "tests/scenarios/memory_disk.h"

namespace weir::bench {
namespace {

// The core on a fake clock, with workers that each hold one model. It is timed alone.
class ModelFleet {
 public:
  static constexpr Duration kJobTime = std::chrono::milliseconds(20);
  static constexpr size_t kAcksInRound = 5;

  ModelFleet(size_t models, size_t workers, size_t jobs) : workers_(workers) {
    const auto nothing = [](const char*) { return std::optional<std::string>(); };
    const auto config = std::make_shared<const v1::Config>(
        ParseConfig("{lease: 1000h, types: {bench: {swap_after: 1s}}}", "", nothing).value());
    core_ = core::Core::Open(disk_, {config}, now_).value();
    std::mt19937_64 random(jobs);
    for (size_t next = 0; next < jobs; Round()) {
      core::Submit submit{.config = core_->config()};
      for (; next < jobs && submit.jobs.size() < 1'000; ++next) {
        v1::JobSpec job;
        job.set_type("bench");
        job.set_json(std::to_string(next));
        job.add_resources(fmt::format("model:{}=10", random() % models));
        submit.jobs.push_back(core::Prepare(job, *submit.config));
      }
      core_->Apply({workers + 1, std::move(submit)}, now_);
    }
    for (core::CallId stream = 1; stream <= workers; ++stream) {
      core::Connect connect;
      connect.hello.set_instance(std::to_string(stream));
      connect.hello.add_types("bench");
      connect.hello.set_slots(1);
      connect.hello.set_capacity(10);
      core_->Apply({stream, std::move(connect)}, now_);
      core_->Apply({stream, core::Renew{std::chrono::hours(1000), {}}}, now_);
      Round();
    }
  }

  double MicrosPerGrant(size_t grants) {
    seconds_ = 0;
    for (size_t done = 0; done < grants; done += kAcksInRound) {
      now_.steady += kJobTime * kAcksInRound / workers_;
      for (size_t i = 0; i < kAcksInRound; ++i) {
        while (running_.empty()) WEIR_CHECK(Round() || !running_.empty());
        core::Acknowledge request;
        request.acks.Add()->set_token(running_.front().second);
        request.acks[0].set_ending(v1::Attempt::SUCCEEDED);
        Timed([&] { core_->Apply({running_.front().first, std::move(request)}, now_); });
        running_.pop_front();
      }
      Round();
    }
    return 1e6 * seconds_ / grants;
  }

 private:
  template <typename Work>
  void Timed(const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  // Returns whether there is more to do.
  bool Round() {
    core::Effects effects;
    Timed([&] {
      core_->Advance(now_);
      effects = core_->EndRound();
    });
    disk_.Commit(std::move(effects.changes));
    core_->OnDurable();
    for (const core::Message& message : effects.messages) {
      const auto* outgoing = std::get_if<core::Outgoing>(&message.body);
      if (outgoing == nullptr) continue;
      const auto response = core::Parse<v1::WorkResponse>(outgoing->bytes());
      for (const v1::Grant& grant : response.grants())
        running_.emplace_back(message.to, grant.token());
    }
    return core_->NextDeadline() <= now_.steady;
  }

  const size_t workers_;
  testing::MemoryDisk disk_;
  core::Now now_{Time(std::chrono::hours(1)), WallTime(std::chrono::years(60))};
  std::unique_ptr<core::Core> core_;
  std::deque<std::pair<core::CallId, uint64_t>> running_;
  double seconds_ = 0;
};

}  // namespace
}  // namespace weir::bench

int main(int count, char** words) {
  WEIR_CHECK(count == 4);
  const size_t jobs = std::stoul(words[3]);
  weir::bench::ModelFleet fleet(std::stoul(words[1]), std::stoul(words[2]), jobs);
  fmt::print("{}\n", fleet.MicrosPerGrant(jobs / 2));
}

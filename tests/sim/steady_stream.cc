#include "tests/sim/steady_stream.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tests/sim/menu.h"

namespace weir::sim {
namespace {

constexpr const char* kSteadyType = "allow";
constexpr const char* kSteadyKey = "steady";
constexpr int32_t kSteadyPriority = 1;

v1::JobSpec JobFor(const std::vector<std::string>& resources, int32_t priority) {
  v1::JobSpec job;
  job.set_type(kSteadyType);
  job.set_json(R"({"host":"a","url":"http://a"})");
  job.set_priority(priority);
  job.mutable_resources()->Add(resources.begin(), resources.end());
  return job;
}

}  // namespace

void RunSteadyStream(World& world, Host& host, const Checker& checker, v1::Config config,
                     const std::function<void(v1::Hello)>& add_worker) {
  world.Fault("steady streams");
  const Duration swap_after = world.Between(500ms, 2s);
  v1::TypeConfig& type = config.mutable_types()->at(kSteadyType);
  type.clear_pools();
  type.clear_pool_keys();
  type.clear_resources();
  type.clear_cooldown();
  type.clear_expires();
  type.clear_max_queued();
  *type.mutable_timeout() = ToProto(Duration(1min));
  *type.mutable_swap_after() = ToProto(swap_after);
  config.set_max_queued(1'000);
  host.SetMemoryFull(false);
  host.EditConfig(std::make_shared<v1::Config>(std::move(config)));

  size_t backlog = 3;
  for (uint32_t workers = 1 + world.Below(2); workers > 0; --workers) {
    v1::Hello hello;
    hello.add_types(kSteadyType);
    hello.set_slots(1 + world.Below(3));
    hello.set_capacity(world.Pick(std::array{0, 10, 14}));
    if (!world.OneIn(3)) hello.mutable_loaded();
    backlog += 2 * size_t{hello.slots()};
    add_worker(hello);
  }
  const JobBook& book = checker.jobs();
  const uint32_t adapters = world.Pick(std::array{0, 0, 2, 50});
  const auto feed = [&] {
    const size_t missing = backlog - std::min(backlog, book.unfinished().size());
    std::vector jobs(missing, JobFor({"a=8"}, kSteadyPriority));
    for (v1::JobSpec& job : jobs) {
      if (adapters > 0) job.add_resources(fmt::format("adapter:{}=1", world.Below(adapters)));
      job.set_key(kSteadyKey);
    }
    if (missing > 0) host.Submit(std::move(jobs), 0, {});
    world.RunFor(kSteadyPace);
  };
  for (uint32_t i = 2 + world.Below(8); i > 0; --i) feed();

  // Each may have to wait for the others' turns, and for the stream's turn after each of those.
  const std::array<std::vector<std::string>, 4> others = {
      {{"b=8"}, {"b=8", "adapter:0=1"}, {"a=8", "extra=2"}, {"d=10"}}};
  const Duration turn = swap_after + 3 * kLongestLoad + 2 * kSteadyPace;
  std::vector<v1::JobSpec> rare(1 + world.Below(3));
  Duration allowed = turn;
  for (v1::JobSpec& job : rare) {
    job = JobFor(world.Pick(others), kSteadyPriority - 1 + static_cast<int32_t>(world.Below(3)));
    allowed +=
        2 * turn + (job.priority() < kSteadyPriority ? 10 * swap_after + 20 * kSteadyPace : 0s);
  }
  backlog += rare.size();
  host.Submit(rare, 0, {});
  const Time end = world.now() + allowed;
  const auto is_rare = [&](uint64_t id) {
    const JobBook::Job& job = book.all().at(id);
    return job.state == v1::Job::QUEUED && job.spec.key() != kSteadyKey;
  };
  do {
    Require(world.now() < end, Rule::kNoLeakOrIdle, "a job starves beside a stream of warm jobs");
    feed();
  } while (std::ranges::any_of(book.unfinished(), is_rare));
}

}  // namespace weir::sim

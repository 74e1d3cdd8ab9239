#include "tests/sim/testbed.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "common/limits.h"
#include "tests/sim/checker.h"
#include "tests/sim/lone.h"
#include "tests/sim/pipeline_checker.h"
#include "tests/sim/work_checker.h"

namespace weir::sim {

void Testbed::Scatter(uint32_t times, const std::function<void()>& event) {
  for (; times > 0; --times) world.At(Time(world.Between(0s, kStorm)), event);
}

void Testbed::Sometimes(std::string_view name, uint32_t most, const std::function<void()>& fault) {
  Scatter(world.OneIn(2) ? 0 : 1 + world.Below(most), [this, name, fault] {
    world.Fault(name);
    fault();
  });
}

uint64_t Testbed::RecentJob() {
  return std::max<int64_t>(1, int64_t{1} * host->last_id() - world.Below(15));
}

void Testbed::CancelOne() {
  v1::CancelRequest request;
  request.set_id(RecentJob());
  host->Call(request);
}

void Testbed::Replace(Worker*& worker) {
  if (shutting_down) return;
  if (worker == nullptr || worker->gone()) {
    v1::Hello hello = Hello("w");
    hello.set_slots(1 + world.Below(4));
    for (const char* type : kTypes) {
      if (&worker == &fleet.front() || world.OneIn(2)) hello.add_types(type);
    }
    if (menu.teams() && &worker == &fleet.front()) hello.add_types(kReportType);
    if (hello.types().empty()) hello.add_types(world.Pick(kTypes));
    if (menu.pipelines() && (&worker == &fleet.front() || world.OneIn(2))) {
      *hello.mutable_waiting_types() = hello.types();
      hello.set_reads_blobs(true);
      const char* revision = menu.deploys() ? world.Pick(kRevisions) : "";
      for (const std::string& type : hello.types()) (*hello.mutable_revisions())[type] = revision;
    }
    if (menu.batches() && !world.OneIn(4)) *hello.mutable_batch_types() = hello.types();
    if (menu.resources()) hello.set_capacity(menu.NewCapacity());
    if (menu.resources() && !world.OneIn(3)) hello.mutable_loaded();
    worker = &AddWorker(hello, std::nullopt, pace);
  }
  world.After(world.Between(1s, 4s), [this, &worker] { Replace(worker); });
}

Worker& Testbed::AddWorker(const v1::Hello& hello, std::optional<v1::PermitSpec> permit,
                           Duration takes) {
  return workers.emplace_back(world, *host, *checker, menu, senders, readers, hello,
                              std::move(permit), takes);
}

v1::Hello Testbed::Hello(const char* prefix) const {
  v1::Hello hello;
  hello.set_instance(prefix + std::to_string(workers.size() + 1));
  hello.set_name(hello.instance());
  return hello;
}

std::unique_ptr<Observer> Testbed::NewChecker() {
  if (menu.quick()) return std::make_unique<WorkChecker>(world, first_config);
  if (menu.pipelines()) return std::make_unique<PipelineChecker>(world, menu);
  return std::make_unique<Checker>(world);
}

std::unique_ptr<Host> Testbed::NewHost() {
  Setting setting{world, *checker, first_config, Share(), menu.cluster()};
  if (menu.cluster()) return std::make_unique<Cluster>(std::move(setting));
  return std::make_unique<Lone>(std::move(setting));
}

// A small one cuts every piece of work into steps. Checker alone needs each done in its round.
uint64_t Testbed::Share() {
  const bool small = (menu.quick() || menu.pipelines()) && world.OneIn(2);
  return small ? world.Pick(std::array{1, 50, 1'000}) : kVisitsInShare;
}

}  // namespace weir::sim

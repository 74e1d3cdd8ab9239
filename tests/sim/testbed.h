// The coordinator, the workers and the checker of one run.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/sim/cluster/cluster.h"
#include "tests/sim/menu.h"
#include "tests/sim/worker.h"

namespace weir::sim {

inline constexpr Duration kStorm = 20s;  // The time of load and faults, with which a run begins.

struct Testbed {
  explicit Testbed(World& in) : world(in) {}

  // Has `event` happen `times` times during the storm.
  void Scatter(uint32_t times, const std::function<void()>& event);
  // Up to `most` times, in half of all runs.
  void Sometimes(std::string_view name, uint32_t most, const std::function<void()>& fault);
  uint64_t RecentJob();
  void CancelOne();
  Duration Outage() { return world.Between(100ms, world.OneIn(2) ? 3s : 15s); }

  // Keeps a worker in this place of the fleet, as a supervisor would. The first serves every type.
  void Replace(Worker*& worker);
  void Hold() { AddWorker(Hello("h"), menu.NewPermit(), pace); }
  Worker& AddWorker(const v1::Hello& hello, std::optional<v1::PermitSpec> permit, Duration takes);
  v1::Hello Hello(const char* prefix) const;

  World& world;
  Menu menu{world, /*pipelines=*/world.OneIn(3)};
  const Duration pace = menu.quick() ? world.Between(2ms, 20ms) : world.Between(50ms, 800ms);
  const ConfigPtr first_config = menu.NewConfig();
  const std::unique_ptr<Observer> checker = NewChecker();
  const std::unique_ptr<Host> host = NewHost();
  Cluster* const cluster = dynamic_cast<Cluster*>(host.get());
  Senders senders{world, *host, menu};
  Readers readers{world, *host};
  std::deque<Worker> workers;
  std::vector<Worker*> fleet = std::vector<Worker*>(1 + world.Below(3));
  bool shutting_down = false;

 private:
  std::unique_ptr<Observer> NewChecker();
  std::unique_ptr<Host> NewHost();
  uint64_t Share();
};

}  // namespace weir::sim

#include "tests/sim/faults.h"

#include <array>
#include <vector>

namespace weir::sim {

void Faults::Scatter() {
  bed_.Scatter(world_.Below(3), [this] { host_.CutPower(); });
  bed_.Scatter(world_.Below(2), [this] { host_.Restart(); });
  if (bed_.cluster != nullptr)
    bed_.Scatter(world_.Below(6), [this] { bed_.cluster->Disturb(bed_.Outage()); });
  bed_.Sometimes("wall clock steps", 4, [this] {
    const Duration step = world_.Pick(std::array<Duration, 6>{-1h, -1min, -5s, 5s, 1min, 1h});
    set_back_ += step < 0s || bed_.cluster != nullptr ? std::chrono::abs(step) : 0s;
    host_.StepWallClock(step);
  });
  bed_.Sometimes("full disks", 2, [this] {
    host_.SetDiskFull(true);
    world_.After(bed_.Outage(), [this] { host_.SetDiskFull(false); });
  });
  bed_.Sometimes("full memories", 2, [this] {
    host_.SetMemoryFull(true);
    // Otherwise all must drain while it stays full.
    if (!world_.OneIn(4)) world_.After(bed_.Outage(), [this] { host_.SetMemoryFull(false); });
  });
  Befall("broken streams", 10, [](Worker& worker) { worker.BreakStream(); });
  Befall("forged acks", 10, [](Worker& worker) { worker.SendStaleAck(); });
  Befall("worker freezes", 3, [this](Worker& worker) { worker.Freeze(bed_.Outage()); });
  Befall("worker deaths", 3, [this](Worker& worker) { worker.Kill(world_.OneIn(2)); });
  Befall("broken workers", 2, [](Worker& worker) { worker.Break(); });
  Befall("drains", 3, [this](Worker& worker) { worker.Drain(world_.Between(0s, 3s)); });
  Befall("partitions", 2, [this](Worker& worker) { worker.Partition(true, true, bed_.Outage()); });
  Befall("one-way partitions", 4, [this](Worker& worker) {
    const bool up = world_.OneIn(2);
    worker.Partition(up, !up, bed_.Outage());
  });
}

void Faults::Crash() {
  if (world_.healed || !host_.IsUp()) return;
  if (bed_.cluster != nullptr && world_.OneIn(2)) {
    bed_.cluster->Disturb(world_.Between(1s, 5s));
  } else {
    world_.OneIn(5) ? host_.Restart() : host_.CutPower();
  }
  Worker& worker = *world_.Pick(bed_.fleet);
  if (world_.OneIn(3) && !worker.gone()) worker.Kill(world_.OneIn(2));
  if (world_.OneIn(2)) worker.Partition(true, true, bed_.Outage());
  for (uint32_t i = world_.Below(10); i > 0; --i)
    world_.After(world_.Between(0s, 2s), [this] { bed_.CancelOne(); });
}

void Faults::Befall(std::string_view name, uint32_t most,
                    const std::function<void(Worker&)>& fault) {
  bed_.Scatter(world_.OneIn(2) ? 0 : 1 + world_.Below(most), [this, name, fault] {
    std::vector<Worker*> present;
    for (Worker& worker : bed_.workers) {
      if (!worker.gone()) present.push_back(&worker);
    }
    if (present.empty()) return;
    Worker& victim = *world_.Pick(present);
    world_.Fault(name, victim.name());
    fault(victim);
  });
}

}  // namespace weir::sim

#include "tests/sim/lone.h"

#include <array>
#include <utility>

namespace weir::sim {

Lone::Lone(Setting setting)
    : Host(std::move(setting)),
      stall_odds_(world_.Pick(std::array{0, 40, 200})),
      cut_odds_(world_.Pick(std::array{0, 40, 200})) {
  Start();
}

void Lone::Start() {
  steady_ahead = world_.Between(1s, 100h);
  Site& site = *this;
  latest_ = &processes_.emplace_back(setting_, site, core::JournalTime());
  latest_->Wake();
}

void Lone::OnStopped() {
  world_.After(world_.OneIn(4) ? world_.Between(2s, 15s) : world_.Between(1ms, 1s),
               [this] { Start(); });
}

void Lone::CutPower() {
  if (!IsUp()) return;
  world_.Fault("power cuts");
  latest_->Kill();
  if (const core::Changes* changes = std::exchange(flight_, nullptr)) {
    const bool durable = world_.OneIn(2);
    world_.Fault(durable ? "commits durable but unannounced" : "commits lost in a power cut");
    if (durable) disk.Commit(*changes);
    latest_->Depose(durable);
  }
  OnStopped();
}

void Lone::Restart() {
  if (!IsUp()) return;
  world_.Fault("planned restarts");
  latest_->Close();
}

void Lone::Store(const core::Effects& effects) {
  flight_ = &effects.changes;
  Duration sync = world_.Between(200us, 30ms);
  if (!world_.healed && world_.OneIn(stall_odds_)) {
    world_.Fault("disk stalls");
    sync = world_.Between(100ms, world_.OneIn(4) ? kLongestStall : 2s);
    if (world_.OneIn(8)) {  // When the next commit has the most to record.
      world_.After(sync + 100us, [this] { world_.healed ? void() : CutPower(); });
    }
  }
  world_.After(sync, [this, process = latest_] {
    if (!process->alive()) return;
    if (!world_.healed && world_.OneIn(cut_odds_)) return CutPower();
    disk.Commit(*std::exchange(flight_, nullptr));
    process->Land();
  });
}

}  // namespace weir::sim

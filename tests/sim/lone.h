#pragma once

#include "tests/sim/host.h"

namespace weir::sim {

// One coordinator, whose disk stalls and whose power fails.
class Lone final : public Host, Site {
 public:
  explicit Lone(Setting setting);

  void CutPower() override;
  void Restart() override;
  void StepWallClock(Duration step) override { wall_ahead += step; }

 private:
  void Start();
  void Store(const core::Effects& effects) override;
  void OnStopped() override;

  const uint32_t stall_odds_;
  const uint32_t cut_odds_;
  const core::Changes* flight_ = nullptr;
};

}  // namespace weir::sim

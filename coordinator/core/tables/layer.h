#pragma once

#include "coordinator/core/tables/disk.h"

namespace weir::core {

// A disk as it will be once some changes have reached it. Any number of them may be there already.
class Layer final : public Disk {
 public:
  Layer(Disk& disk, const Changes& changes) : disk_(disk), changes_(changes) {}

  std::optional<std::string> Get(Table table, std::string_view row) override;
  // The visitor may add to the changes, and does not see that.
  void Scan(Table table, const Range& range, Visitor visit) override;
  std::chrono::microseconds TakeWaited() override { return disk_.TakeWaited(); }

 private:
  Disk& disk_;
  const Changes& changes_;
};

}  // namespace weir::core

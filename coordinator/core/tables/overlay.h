#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "coordinator/core/tables/layer.h"

namespace weir::core {

// The disk as it will be after the next commit. It owns the uncommitted changes, and every read
// through it sees them.
class Overlay final : public Disk {
 public:
  explicit Overlay(Disk& disk) : disk_(disk, changes_) {}

  std::optional<std::string> Get(Table table, std::string_view row) override;
  // The visitor may change rows, and does not see those changes.
  void Scan(Table table, const Range& range, Visitor visit) override;
  // Starts to bring a row of kKeys into the processor's cache.
  void Prefetch(const std::string& key_row) const { recent_keys_.prefetch(key_row); }

  // Without a value, the row is deleted.
  void Change(Table table, std::string row, std::optional<std::string> value);

  bool HasChanges() const;
  // They must be on the disk before the next read.
  Changes TakeChanges() { return std::exchange(changes_, {}); }

 private:
  void Remember(std::string_view row, const std::optional<std::string>& value);

  Changes changes_;
  Layer disk_;
  // Recent rows of kKeys. Each is read several times for one job, and again for each duplicate.
  absl::flat_hash_map<std::string, std::string> recent_keys_;
  size_t recent_bytes_ = 0;
};

}  // namespace weir::core

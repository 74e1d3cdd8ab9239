#pragma once

#include <optional>
#include <string>

#include "coordinator/store/store.h"

namespace weir {

// Fills a new store, in commits of a bounded size, and marks it as a lone coordinator's that is
// restored. A `replica`'s is an exact copy instead.
class Loader {
 public:
  explicit Loader(Store& store, bool replica = false);

  // Without a value, the row is deleted.
  void Change(core::Table table, std::string row, std::optional<std::string> value);
  void Commit();

 private:
  Store& store_;
  const bool replica_;
  core::Changes changes_;
  size_t bytes_ = 0;
};

}  // namespace weir

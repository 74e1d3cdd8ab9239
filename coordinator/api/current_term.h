#pragma once

#include <functional>
#include <mutex>
#include <shared_mutex>

#include "coordinator/api/api.h"
#include "coordinator/api/demand.h"

namespace weir::api {

// What outlasts a term, and the way to the present one. Thread-safe.
class CurrentTerm {
 public:
  // Calls `use` with the term's Api, which lasts until it returns, or with null on a standby.
  auto With(const auto& use) {
    std::shared_lock lock(mutex_);
    Api* const api = api_;
    if (api == nullptr) lock.unlock();
    return use(api);
  }

  void Set(Api* api) {
    const std::unique_lock lock(mutex_);
    api_ = api;
  }

  Keyring keys;
  Demand demand;
  cluster::Replica* replica = nullptr;  // Null for a lone coordinator.

 private:
  std::shared_mutex mutex_;
  Api* api_ = nullptr;
};

}  // namespace weir::api

#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

#include "absl/status/statusor.h"

namespace weir::api {

// Bounds the transfers that run at once. The others wait in order. Thread-safe.
class Places : public std::enable_shared_from_this<Places> {
 public:
  // The place is held while the result lives.
  absl::StatusOr<std::shared_ptr<void>> Take(const std::stop_token& stop);

 private:
  std::mutex mutex_;
  // The first kMaxTransfers run.
  std::list<std::condition_variable_any> line_;
};

}  // namespace weir::api

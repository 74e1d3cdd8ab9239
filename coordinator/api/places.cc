#include "coordinator/api/places.h"

#include <iterator>

#include "common/limits.h"
#include "common/status.h"
#include "coordinator/loop/inbox.h"

namespace weir::api {

absl::StatusOr<std::shared_ptr<void>> Places::Take(const std::stop_token& stop) {
  const auto busy = [] {
    return Error(Code::kUnavailable, "{} large values are on their way, the limit; retry later",
                 kMaxTransfers);
  };
  std::shared_ptr<void> place;  // It must go after the lock.
  std::unique_lock lock(mutex_);
  if (line_.size() >= kMaxTransfers + kMaxWaitingTransfers) return busy();
  const auto mine = line_.emplace(line_.end());
  place = std::shared_ptr<void>(nullptr, [self = shared_from_this(), mine](void* /*nothing*/) {
    const std::lock_guard leaving(self->mutex_);
    self->line_.erase(mine);
    if (self->line_.size() >= kMaxTransfers)
      std::next(self->line_.begin(), kMaxTransfers - 1)->notify_one();
  });
  const auto runs = [&] {
    return static_cast<size_t>(std::distance(line_.begin(), mine)) < kMaxTransfers;
  };
  if (mine->wait_for(lock, stop, kWaitForTransfer, runs)) return place;
  return stop.stop_requested() ? loop::StoppingError() : busy();
}

}  // namespace weir::api

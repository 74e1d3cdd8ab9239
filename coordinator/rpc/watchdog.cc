#include "coordinator/rpc/watchdog.h"

#include <chrono>

#include "common/pause.h"

namespace weir::rpc {

bool Watchdog::Await(grpc::ServerContext& context, Duration& patience,
                     absl::FunctionRef<bool()> wait) {
  const Time deadline = SteadyNow() + patience;
  std::unique_lock lock(mutex_);
  deadlines_[&context] = deadline;
  lock.unlock();
  const bool done = wait();
  lock.lock();
  deadlines_.erase(&context);
  patience = deadline - SteadyNow();
  return done;
}

void Watchdog::Run(const std::stop_token& stop) {
  while (PauseThread(stop, std::chrono::seconds(1))) {
    const std::lock_guard lock(mutex_);
    const Time now = SteadyNow();
    for (const auto& [context, deadline] : deadlines_) {
      if (deadline < now) context->TryCancel();
    }
  }
}

}  // namespace weir::rpc

#include "coordinator/store/purger.h"

#include <chrono>
#include <functional>
#include <utility>

#include "common/log.h"
#include "common/pause.h"
#include "common/status.h"

namespace weir {

Purger::Purger(Store& store) : thread_(&Purger::Run, std::ref(store)) {}

void Purger::Run(const std::stop_token& stop, Store& store) {
  absl::Status last;
  while (PauseThread(stop, std::chrono::seconds(last.ok() ? 1 : 10))) {
    const absl::Status status = store.IsPurgeOwed() ? store.PurgeFiles(stop) : absl::OkStatus();
    if (std::exchange(last, status).code() == status.code() || status.ok()) continue;
    Log(Level::kWarn, "the purge is not finished, and will go on", {{"cause", MessageOf(status)}});
  }
}

}  // namespace weir

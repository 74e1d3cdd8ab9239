#include "coordinator/api/sweeper.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "common/log.h"
#include "common/pause.h"
#include "common/status.h"
#include "coordinator/blobs/restore_list.h"
#include "coordinator/core/operating/transfers.h"
#include "coordinator/core/state/calls.h"

namespace weir::api {
namespace {

// One at a time, a bucket's deletions would fall behind its uploads.
constexpr int kDeletesAtOnce = 8;
constexpr Duration kShortestSweepRest = std::chrono::milliseconds(100);
constexpr Duration kLongestSweepRest = std::chrono::seconds(10);
constexpr Duration kWarnOfSweepsEvery = std::chrono::minutes(1);

struct Swept {
  store::BlobRecords deleted;
  absl::Status error;  // The first.
};

Swept DeleteAll(const blobs::Storage& storage, const store::BlobRecords& dead) {
  Swept swept;
  std::mutex mutex;
  int next = 0;
  std::set<std::string> down;  // Buckets.
  const auto work = [&] {
    std::unique_lock lock(mutex);
    while (next < dead.records_size()) {
      const store::BlobRecord& record = dead.records(next++);
      if (down.contains(record.bucket())) continue;
      lock.unlock();
      const absl::Status status = storage.Delete(record);
      lock.lock();
      if (status.ok()) *swept.deleted.add_records() = record;
      if (absl::IsUnavailable(status)) down.insert(record.bucket());
      swept.error.Update(status);
    }
  };
  std::vector<std::thread> threads(std::min(kDeletesAtOnce, dead.records_size()));
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
  return swept;
}

// A coordinator that starts where a restore was killed is the last that can know of its blobs.
absl::Status TakeOverFromRestore(Api& api) {
  if (!blobs::RestoreList::IsIn(api.store.folder())) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(const auto list, blobs::RestoreList::Open(api.store.folder()));
  return list->Drain([&](const store::BlobRecords& some) {
    return api.AskCore<store::BlobRecords>(core::CallTo<core::AddDeadBlobs>(some), {}).status();
  });
}

}  // namespace

void SweepBlobs(Api& api) {
  const std::stop_token stop = api.stop_token();
  if (const absl::Status status = TakeOverFromRestore(api); !status.ok()) {
    Log(Level::kWarn, "cannot delete the large values of an unfinished restore",
        {{"error", MessageOf(status)}});
  }
  Swept swept;
  Duration rest = kShortestSweepRest;
  Time warn_at;
  while (!stop.stop_requested()) {
    const auto dead =
        api.AskCore<store::BlobRecords>(core::CallTo<core::SweepBlobs>(swept.deleted), {});
    // Their deaths are committed, so a backup that starts after this check does not need them.
    if (!dead.ok() || api.storage.AreSweepsPaused()) {
      PauseThread(stop, kShortestSweepRest);
      continue;
    }
    swept = DeleteAll(api.storage, *dead);
    if (!swept.error.ok() && SteadyNow() >= warn_at && !stop.stop_requested()) {
      warn_at = SteadyNow() + kWarnOfSweepsEvery;
      Log(Level::kWarn, "cannot delete large values; will try again",
          {{"error", MessageOf(swept.error)}});
    }
    if (swept.deleted.records().empty()) {
      PauseThread(stop, rest);
      rest = std::min(2 * rest, kLongestSweepRest);
    } else {
      rest = kShortestSweepRest;
    }
  }
}

}  // namespace weir::api

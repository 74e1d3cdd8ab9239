#include "coordinator/cluster/trimmer.h"

#include <algorithm>
#include <chrono>
#include <functional>

#include "common/limits.h"
#include "common/pause.h"
#include "common/status.h"

namespace weir::cluster {
namespace {

// In its `revision` mode, etcd compacts itself every five minutes.
constexpr std::chrono::minutes kSlowestAutoCompaction{10};

}  // namespace

Trimmer::Trimmer(EtcdJournal& journal)
    : journal_(journal),
      compactor_(std::bind_front(&Trimmer::KeepCompacting, this)),
      sweeper_(std::bind_front(&Trimmer::KeepSweeping, this)) {}

Position Trimmer::Trim(Position trimmed, const Position& point) {
  const Time until = SteadyNow() + kHousekeepEvery / 2;
  while (trimmed.index() < point.index() && SteadyNow() < until) {
    const absl::StatusOr<Position> step = journal_.Trim(trimmed, point);
    if (!step.ok()) break;
    trimmed = *step;
  }
  trimmed_offset_ = trimmed.offset();
  working_ = true;
  return trimmed;
}

absl::Status Trimmer::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

// etcd queues compactions without merging them, and each one reads every key that is kept. So the
// next begins only after the last has finished, and they take a fifth of its time at most.
void Trimmer::KeepCompacting(const std::stop_token& stop) {
  for (Duration pause = kHousekeepEvery; PauseThread(stop, pause);) {
    const Time began = SteadyNow();
    const absl::Status status = working_ ? Compact(stop) : absl::OkStatus();
    pause = std::clamp<Duration>(4 * (SteadyNow() - began), kHousekeepEvery, kCompactionPatience);
    const std::lock_guard lock(mutex_);
    problem_ = status;
  }
}

void Trimmer::KeepSweeping(const std::stop_token& stop) {
  const std::stop_callback interrupt(stop, [this] { journal_.objects().Stop(); });
  while (PauseThread(stop, kHousekeepEvery / 2)) {
    if (working_) journal_.objects().Sweep(trimmed_offset_);
  }
}

absl::Status Trimmer::Compact(const std::stop_token& stop) {
  const absl::StatusOr<int64_t> revision = journal_.Revision();
  if (!revision.ok()) return problem();  // That etcd is away is told elsewhere.
  const absl::Status status = journal_.etcd().Compact(*revision, stop);
  if (!absl::IsPermissionDenied(status)) return At("cannot compact etcd", status);
  if (IsCompactedByOthers(*revision)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "etcd won't let Weir's user compact it, so it will fill up and stop the cluster; grant that "
      "user the role root, or start etcd with --auto-compaction-retention=10s");
}

bool Trimmer::IsCompactedByOthers(int64_t revision) {
  if (watched_revision_ == 0) watched_revision_ = revision;
  if (journal_.HasForgotten(watched_revision_)) {
    watched_revision_ = revision;
    trusted_until_ = SteadyNow() + kSlowestAutoCompaction;
  }
  return SteadyNow() < trusted_until_;
}

}  // namespace weir::cluster

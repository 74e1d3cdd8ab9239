#include "coordinator/cluster/standby.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "common/status.h"

namespace weir::cluster {
namespace {

absl::Status Foreign(const std::string& why) {
  return Error(Code::kFailedPrecondition, "{}; docs/cluster.md says how to recover", why);
}

}  // namespace

bool IsLostFrom(const Position& head, const Position& seen) {
  return head.index() < seen.index() ||
         (head.index() == seen.index() && head.checksum() != seen.checksum());
}

absl::Status Standby::CheckHead(const Journal::Reading& reading, Position& head) {
  if (reading.head.empty() || !head.ParseFromString(reading.head)) {
    return Foreign("etcd has no cluster, but the data folder belongs to " + seen_.cluster());
  }
  if (head.cluster() != seen_.cluster()) {
    return Foreign(fmt::format("the data folder belongs to cluster {}, and etcd has {}",
                               seen_.cluster(), head.cluster()));
  }
  // Once it has diverged, seeding would destroy the only copy.
  const bool lost = IsLostFrom(head, seen_) || (diverged_ && seen_.index() < reading.trimmed);
  return lost ? Diverge() : absl::OkStatus();
}

absl::Status Standby::Diverge() {
  diverged_ = true;
  return Foreign("etcd has gone back in time: it lacks entries that this replica has read");
}

absl::Status Standby::Take(const std::string& bytes, core::Changes& changes) {
  store::Entry entry;
  if (!entry.ParseFromString(bytes)) return Foreign("an entry of the journal is damaged");
  const Position& next = entry.position();
  if (next.index() != seen_.index() + 1) return absl::OkStatus();  // The next Poll asks again.
  if (next.checksum() != ChecksumOf(seen_, next, entry.part())) return Diverge();
  if (next.format() > core::kFormatVersion) {
    return Error(Code::kFailedPrecondition, "the cluster's format is version {}; use a newer weir",
                 next.format());
  }
  if (next.term() != seen_.term()) tail_.clear();
  if (next.unfinished()) {
    tail_ += entry.part();
  } else {
    if (!MergeSerialized(tail_ + entry.part(), changes))
      return Foreign("a commit in the journal can't be read");
    tail_.clear();
    whole_ = next;
  }
  seen_ = next;
  return absl::OkStatus();
}

absl::Status Standby::Poll(const std::function<Time()>& clock) {
  const Position before = seen_;
  const absl::StatusOr<Journal::Reading> reading = journal_.Read(before.index() + 1);
  const Time last_polled_at = std::exchange(polled_at_, clock());
  const bool is_live = IsCurrent() && polled_at_ < last_polled_at + kClaimAfterSilence;
  head_.clear();
  const bool had_failed = std::exchange(failed_, !reading.ok());
  if (!reading.ok()) return absl::UnavailableError(reading.status().message());
  Position head;
  WEIR_RETURN_IF_ERROR(CheckHead(*reading, head));

  core::Changes changes;
  absl::Status status;
  for (const std::string& entry : reading->entries) {
    if (status.ok()) status = Take(entry, changes);
  }
  if (!std::ranges::all_of(changes, &core::Rows::empty) ||
      (whole_.index() != stored_.index() && polled_at_ >= stored_at_ + kStorePositionEvery)) {
    keep_(changes, whole_.SerializeAsString());
    stored_ = whole_;
    stored_at_ = polled_at_;
  }
  WEIR_RETURN_IF_ERROR(status);
  if (seen_.index() < reading->trimmed)
    return absl::OutOfRangeError("the folder is too far behind the journal; use another replica's");

  if (seen_.index() != before.index() || !claim_at_) {
    claim_at_ = polled_at_ + (seen_.leader().empty() ? Duration() : kClaimAfterSilence);
  }
  if (seen_.time() > before.time() && (is_live || ahead_)) {
    const Duration least = TimeFromMicros(seen_.time()) - polled_at_;
    ahead_ = is_live ? least : std::max(*ahead_, least);
  }
  // If etcd was away, the leader could not be heard either.
  if (had_failed) claim_at_ = std::max(*claim_at_, polled_at_ + kClaimAfterOutage);
  if (seen_.checksum() == head.checksum()) head_ = reading->head;
  if (IsCurrent()) diverged_ = false;
  return absl::OkStatus();
}

bool Standby::MayClaim() const { return IsCurrent() && polled_at_ >= claim_at_.value_or(kNever); }

bool Standby::HasYielded() const {
  const Duration waited = seen_.leader().empty() ? Duration() : kClaimAfterSilence;
  return claim_at_ && polled_at_ >= *claim_at_ - waited + kYieldToOlderFor;
}

}  // namespace weir::cluster

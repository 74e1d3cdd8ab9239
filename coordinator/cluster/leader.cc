#include "coordinator/cluster/leader.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "common/status.h"

namespace weir::cluster {

Leader::Leader(Journal& journal, Keep keep, const Standby& from, Tenure& tenure,
               std::function<Time()> clock)
    : journal_(journal),
      keep_(std::move(keep)),
      tenure_(tenure),
      clock_(std::move(clock)),
      position_(from.seen()),
      stored_(from.stored()),
      head_(from.head()),
      ahead_(from.ahead()) {}

absl::Status Leader::Claim(const std::string& address, uint64_t writer) {
  Position next = position_;
  next.set_term(next.term() + 1);
  next.set_writer(writer);
  next.set_leader(address);
  next.set_unfinished(false);
  return Append(std::move(next), "");
}

absl::Status Leader::Commit(const core::Changes& changes,
                            const std::optional<store::Entry::Object>& object) {
  const std::string commit = Serialized(changes);
  Position next = position_;
  const core::Rows& meta = changes[static_cast<size_t>(core::Table::kMeta)];
  if (const auto format = meta.find(core::kFormatRow); format != meta.end()) {
    next.set_format(std::stoul(format->second.value()));
  }
  const bool in_bucket = object && position_.offset() < object->offset();
  std::string_view rest = commit;
  do {
    const std::string_view part = in_bucket ? rest : rest.substr(0, kMaxEntryBytes);
    rest.remove_prefix(part.size());
    next.set_unfinished(!rest.empty());
    WEIR_RETURN_IF_ERROR(Append(next, part, in_bucket ? &*object : nullptr));
  } while (!rest.empty());

  if (commit.empty() && clock_() < stored_at_ + kStorePositionEvery) return absl::OkStatus();
  keep_(changes, head_);
  stored_ = position_;
  stored_at_ = clock_();
  return absl::OkStatus();
}

absl::Status Leader::Beat() { return clock_() < appended_at_ + kBeatEvery ? ending_ : Commit({}); }

absl::Status Leader::HandOver() {
  Position next = position_;
  next.clear_leader();
  WEIR_RETURN_IF_ERROR(Append(std::move(next), ""));
  ending_ = absl::AbortedError("it has handed over");
  return absl::OkStatus();
}

absl::Status Leader::Append(Position next, std::string_view part,
                            const store::Entry::Object* object) {
  WEIR_RETURN_IF_ERROR(ending_);
  const Time began = clock_();
  next.set_index(position_.index() + 1);
  next.set_offset(position_.offset() + kEntryOverheadBytes + part.size());
  if (ahead_) next.set_time(std::max(position_.time(), ToMicros(began + *ahead_)));
  // An older program knows no roster, but it can't follow this format either.
  next.clear_replicas();
  if (!next.leader().empty() && next.format() >= core::kFormatVersion)
    next.mutable_replicas()->Add(replicas_.begin(), replicas_.end());
  next.set_checksum(ChecksumOf(position_, next, part));
  store::Entry entry;
  *entry.mutable_position() = next;
  if (object != nullptr) {
    *entry.mutable_object() = *object;
  } else {
    entry.set_part(part.data(), part.size());
  }
  const std::string head = next.SerializeAsString();
  const std::string bytes = entry.SerializeAsString();

  tenure_.OnAppending(next, began);
  absl::StatusOr<bool> appended;
  do {
    appended = journal_.Append(head_, next.index(), head, bytes);
  } while (!appended.ok() && tenure_.ShouldRetry(clock_()));
  if (!appended.ok()) return ending_ = appended.status();
  if (!*appended) return ending_ = absl::AbortedError("another replica has taken over");
  position_ = std::move(next);
  head_ = head;
  appended_at_ = began;
  tenure_.OnAppended(began);
  return absl::OkStatus();
}

}  // namespace weir::cluster

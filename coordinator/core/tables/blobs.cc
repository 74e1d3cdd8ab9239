#include "coordinator/core/tables/blobs.h"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "common/limits.h"
#include "common/status.h"

namespace weir::core {
namespace {

using store::BlobRecord;

constexpr int kDeadAtOnce = 100;

std::string UseRow(uint64_t job_id, Blobs::Role role, const std::string& id = "") {
  return NumberRow(job_id) + static_cast<char>(role) + id;
}

std::pair<Time, std::string> ExpiryOf(const BlobRecord& record) {
  return {TimeFromMicros(record.expires_at()), record.blob().id()};
}

Time FirstTimeIn(const absl::btree_set<std::pair<Time, std::string>>& blobs) {
  return blobs.empty() ? kNever : blobs.begin()->first;
}

}  // namespace

void Blobs::Load() {
  records_.Scan(Table::kBlobs, {}, [&](std::string_view id, std::string_view value) {
    const auto record = Parse<BlobRecord>(value);
    ++count_;
    bytes_ += record.blob().size();
    if (record.state() == BlobRecord::DEAD) {
      dead_.emplace(id);
    } else if (record.uses() == 0) {
      untaken_.insert(ExpiryOf(record));
    }
    return true;
  });
  records_.Scan(Table::kBlobUses, {}, [&](std::string_view row, std::string_view /*value*/) {
    holders_.insert(NumberOf(row));
    return true;
  });
  for (const uint64_t job_id : holders_) {
    if (!records_.Has(Table::kSpecs, job_id)) releasing_.emplace_back(job_id, false);
  }
}

std::optional<BlobRecord> Blobs::Read(const std::string& id) const {
  return records_.Read<BlobRecord>(Table::kBlobs, id);
}

void Blobs::Begin(BlobRecord& record, const std::string& bucket) {
  if (!bucket.empty()) {
    // The id of a store's first blob there is as random as any.
    if (!records_.Get(Table::kMeta, kStoreIdRow))
      records_.Put(Table::kMeta, kStoreIdRow, record.blob().id());
    record.set_bucket(fmt::format("{}{}{}", bucket, bucket.ends_with('/') ? "" : "/",
                                  records_.Get(Table::kMeta, kStoreIdRow).value()));
  }
  record.set_state(BlobRecord::UPLOADING);
  record.set_expires_at(ToMicros(now_ + kKeepUnusedBlobFor));
  Write(record);
  untaken_.insert(ExpiryOf(record));
  ++count_;
  bytes_ += record.blob().size();
}

void Blobs::ExpectLateWrite(const std::string& id) {
  std::optional<BlobRecord> record = Read(id);
  if (!record) return;
  record->set_late_write_until(ToMicros(now_ + kLatestBucketWrite));
  Write(*record);
}

bool Blobs::End(const v1::Blob& blob) {
  std::optional<BlobRecord> record = Read(blob.id());
  if (!record || record->state() != BlobRecord::UPLOADING) return false;
  if (blob.sha256().empty()) {
    Kill(*record);
    return false;
  }
  untaken_.erase(ExpiryOf(*record));
  record->set_state(BlobRecord::READY);
  record->mutable_blob()->set_sha256(blob.sha256());
  record->set_expires_at(ToMicros(now_ + kKeepUnusedBlobFor));
  Write(*record);
  untaken_.insert(ExpiryOf(*record));
  return true;
}

absl::Status Blobs::CheckMayGive(const v1::Blob& blob, const std::string& key_name,
                                 uint64_t job_id) const {
  const std::optional<BlobRecord> record = Read(blob.id());
  if (record && record->state() == BlobRecord::READY && record->blob().size() == blob.size() &&
      record->blob().sha256() == blob.sha256() &&
      (record->uploader() == key_name || Holds(job_id, blob.id()))) {
    return absl::OkStatus();
  }
  return Error(Code::kNotFound,
               "this API key has uploaded no such blob in the last hour; upload it again");
}

void Blobs::SetUnwanted(const std::string& id) {
  std::optional<BlobRecord> record = Read(id);
  if (!record || record->uses() > 0) return;
  record->set_unwanted(true);
  Write(*record);
}

void Blobs::Hold(uint64_t job_id, Role role, const std::string& id) {
  std::optional<BlobRecord> record = Read(id);
  // Only a salvaged store can have lost it.
  if (!record || record->state() != BlobRecord::READY || Holds(job_id, role, id)) return;
  if (record->uses() == 0) {
    untaken_.erase(ExpiryOf(*record));
    record->clear_unwanted();
  }
  record->set_uses(record->uses() + 1);
  Write(*record);
  records_.Put(Table::kBlobUses, UseRow(job_id, role, id), "");
  holders_.insert(job_id);
}

void Blobs::SetPayload(uint64_t job_id, const std::string& id) {
  if (!id.empty() || HoldsAny(job_id)) Replace(job_id, Role::kPayload, {&id, id.empty() ? 0U : 1U});
}

void Blobs::SetCheckpoint(uint64_t job_id, const BlobList& blobs) {
  if (blobs.empty() && !HoldsAny(job_id)) return;
  std::vector<std::string> ids;
  for (const v1::Blob& blob : blobs) ids.push_back(blob.id());
  Replace(job_id, Role::kCheckpoint, ids);
  if (blobs.empty()) return;
  store::CheckpointBlobs list;
  *list.mutable_blobs() = blobs;
  records_.Write(Table::kBlobUses, UseRow(job_id, Role::kCheckpoint), list);
}

BlobList Blobs::OfCheckpoint(uint64_t job_id) const {
  if (!HoldsAny(job_id)) return {};
  return records_.Read<store::CheckpointBlobs>(Table::kBlobUses, UseRow(job_id, Role::kCheckpoint))
      .value_or(store::CheckpointBlobs())
      .blobs();
}

bool Blobs::Holds(uint64_t job_id, const std::string& id) const {
  using enum Role;
  return std::ranges::any_of(std::array{kPayload, kCheckpoint, kResult, kOther},
                             [&](Role role) { return Holds(job_id, role, id); });
}

bool Blobs::Holds(uint64_t job_id, Role role, const std::string& id) const {
  return HoldsAny(job_id) && !id.empty() &&
         records_.Get(Table::kBlobUses, UseRow(job_id, role, id));
}

void Blobs::Release(uint64_t job_id, bool deleted) {
  if (HoldsAny(job_id)) releasing_.emplace_back(job_id, deleted);
}

Time Blobs::NextDeadline() const {
  if (IsReleasing()) return Time();
  return std::min(FirstTimeIn(untaken_), FirstTimeIn(awaiting_write_));
}

void Blobs::Sweep() {
  Budget& budget = records_.budget();
  while (IsReleasing()) {
    const uint64_t job_id = releasing_.front().first;
    bool going = true;
    records_.Scan(Table::kBlobUses, {NumberRow(job_id), NumberRow(job_id + 1)},
                  [&](std::string_view row, std::string_view /*value*/) {
                    going = budget.Step();
                    if (going) Drop(row, releasing_.front().second);
                    return going;
                  });
    if (!going) return;
    holders_.erase(job_id);
    releasing_.pop_front();
    if (budget.IsSpent()) return;
  }
  while (FirstTimeIn(untaken_) <= now_ && budget.Step()) {
    BlobRecord record = Read(untaken_.begin()->second).value();
    Kill(record);
  }
  while (FirstTimeIn(awaiting_write_) <= now_ && budget.Step()) {
    BlobRecord record = Read(awaiting_write_.begin()->second).value();
    awaiting_write_.erase(awaiting_write_.begin());
    record.clear_late_write_until();
    Kill(record);
  }
}

store::BlobRecords Blobs::NextDead() {
  store::BlobRecords some;
  auto next = dead_.upper_bound(last_dead_);
  if (next == dead_.end()) next = dead_.begin();
  for (; next != dead_.end() && some.records_size() < kDeadAtOnce; ++next) {
    *some.add_records() = Read(last_dead_ = *next).value();
  }
  return some;
}

void Blobs::Forget(const std::string& id) {
  if (dead_.erase(id) == 0) return;
  const BlobRecord record = Read(id).value();
  if (record.late_write_until() != 0) {
    awaiting_write_.emplace(TimeFromMicros(record.late_write_until()), id);
    return;
  }
  --count_;
  bytes_ -= record.blob().size();
  records_.Delete(Table::kBlobs, id);
}

void Blobs::AddDead(BlobRecord record) {
  if (Read(record.blob().id())) return;
  ++count_;
  bytes_ += record.blob().size();
  Kill(record);
}

std::string Blobs::PurgeSome(const std::string& row, Leftovers& leftovers) {
  std::string next;
  records_.Scan(Table::kBlobs, {.begin = row}, [&](std::string_view id, std::string_view value) {
    if (!records_.budget().Step()) {
      next = id;
      return false;
    }
    auto record = Parse<BlobRecord>(value);
    if (record.state() == BlobRecord::DEAD) return true;
    if (record.uses() > 0) {
      leftovers.shared += record.unwanted() ? 1 : 0;
    } else if (record.unwanted()) {
      Kill(record);
    } else {
      ++leftovers.untaken;
    }
    return true;
  });
  return next;
}

v1::BlobStats Blobs::Stats() const {
  v1::BlobStats stats;
  stats.set_count(count_);
  stats.set_bytes(bytes_);
  stats.set_to_delete(dead_.size() + awaiting_write_.size());
  return stats;
}

void Blobs::Replace(uint64_t job_id, Role role, std::span<const std::string> ids) {
  const std::set<std::string_view> kept(ids.begin(), ids.end());
  const std::string prefix = UseRow(job_id, role);
  for (const std::string& id : ids) Hold(job_id, role, id);
  records_.Scan(Table::kBlobUses, {prefix, PastPrefix(prefix)},
                [&](std::string_view row, std::string_view /*value*/) {
                  if (!kept.contains(IdInUse(row))) Drop(row, /*deleted=*/false);
                  return true;
                });
  holders_.erase(job_id);
  records_.Scan(Table::kBlobUses, {NumberRow(job_id), NumberRow(job_id + 1)},
                [&](std::string_view /*row*/, std::string_view /*value*/) {
                  holders_.insert(job_id);
                  return false;
                });
}

void Blobs::Drop(std::string_view use_row, bool deleted) {
  const std::string id(IdInUse(use_row));
  records_.Delete(Table::kBlobUses, use_row);
  std::optional<BlobRecord> record = Read(id);
  if (!record) return;
  record->set_uses(record->uses() - 1);
  if (deleted) record->set_unwanted(true);
  record->uses() == 0 ? Kill(*record) : Write(*record);
}

void Blobs::Kill(BlobRecord& record) {
  untaken_.erase(ExpiryOf(record));
  record.set_state(BlobRecord::DEAD);
  Write(record);
  dead_.insert(record.blob().id());
}

void Blobs::Write(const BlobRecord& record) {
  records_.Write(Table::kBlobs, record.blob().id(), record);
}

}  // namespace weir::core

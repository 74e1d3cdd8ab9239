#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/status/status.h"
#include "coordinator/core/tables/records.h"
#include "weir/store/records.pb.h"
#include "weir/v1/admin.pb.h"

namespace weir::core {

using BlobList = google::protobuf::RepeatedPtrField<v1::Blob>;

// Which blobs there are, and which jobs *hold* them. Their bytes are kept outside the core.
//
// A blob is read through a job that holds it, and dies with its last hold. One that no job has
// taken dies after an hour. Whoever keeps the bytes deletes those of the dead, and then says so.
class Blobs {
 public:
  // Stored, so the values are fixed.
  enum class Role : char {
    kPayload = 'p',
    kCheckpoint = 'c',
    kResult = 'r',
    kOther = 'o',  // A child's payload, or an outcome's result.
  };

  Blobs(Records& records, const Time& now) : records_(records), now_(now) {}

  // The blob that a row of Table::kBlobUses is about, if any.
  static std::string_view IdInUse(std::string_view row) {
    return row.substr(sizeof(uint64_t) + sizeof(Role));
  }

  void Load();

  std::optional<store::BlobRecord> Read(const std::string& id) const;
  // `record` has the blob's id and size, and its uploader. `bucket` is the config's `blobs`.
  void Begin(store::BlobRecord& record, const std::string& bucket);
  // A write of it may yet reach the bucket. Until that has passed, no deletion counts as the last.
  void ExpectLateWrite(const std::string& id);
  // Without a digest, the upload has failed. Returns whether the blob is ready.
  bool End(const v1::Blob& blob);
  // Whether this API key may give the blob to a job, which is 0 if it is new.
  absl::Status CheckMayGive(const v1::Blob& blob, const std::string& key_name,
                            uint64_t job_id) const;
  // It came with a job that needed no storing.
  void SetUnwanted(const std::string& id);

  void Hold(uint64_t job_id, Role role, const std::string& id);
  // In place of what the job held in that role. An empty id stands for none.
  void SetPayload(uint64_t job_id, const std::string& id);
  void SetCheckpoint(uint64_t job_id, const BlobList& blobs);
  BlobList OfCheckpoint(uint64_t job_id) const;
  bool HoldsAny(uint64_t job_id) const { return !holders_.empty() && holders_.contains(job_id); }
  bool Holds(uint64_t job_id, const std::string& id) const;
  bool Holds(uint64_t job_id, Role role, const std::string& id) const;
  // The job is gone. Sweep lets go of what it held.
  void Release(uint64_t job_id, bool deleted);
  bool IsReleasing() const { return !releasing_.empty(); }

  Time NextDeadline() const;
  void Sweep();

  bool HasDead() const { return !dead_.empty(); }
  // Some of them, in turns.
  store::BlobRecords NextDead();
  // Its bytes have been deleted.
  void Forget(const std::string& id);
  // Does nothing if a record has its id.
  void AddDead(store::BlobRecord record);

  // Of the blobs that a purge has come across.
  struct Leftovers {
    uint64_t shared = 0;   // A job that had them was deleted, but another still does.
    uint64_t untaken = 0;  // Uploads.
  };
  // Ends the unwanted ones that no job holds. Returns the row to go on from, if any is left.
  std::string PurgeSome(const std::string& row, Leftovers& leftovers);

  size_t untaken() const { return untaken_.size(); }
  v1::BlobStats Stats() const;

 private:
  void Replace(uint64_t job_id, Role role, std::span<const std::string> ids);
  void Drop(std::string_view use_row, bool deleted);
  void Kill(store::BlobRecord& record);
  void Write(const store::BlobRecord& record);

  Records& records_;
  const Time& now_;
  absl::btree_set<uint64_t> holders_;
  absl::btree_set<std::pair<Time, std::string>> untaken_;
  absl::btree_set<std::string> dead_;
  // The dead that have been deleted once, and when to do that again.
  absl::btree_set<std::pair<Time, std::string>> awaiting_write_;
  std::string last_dead_;
  std::deque<std::pair<uint64_t, bool>> releasing_;
  uint64_t count_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace weir::core

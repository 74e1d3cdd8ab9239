#include "coordinator/store/load_backup.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/log.h"
#include "common/status.h"
#include "coordinator/blobs/restore_list.h"
#include "coordinator/blobs/storage.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/store/backup_file.h"
#include "coordinator/store/folders.h"
#include "coordinator/store/loader.h"
#include "weir/store/records.pb.h"

namespace weir {
namespace {

class BackupLoader {
 public:
  BackupLoader(Store& store, const blobs::Storage& storage, blobs::RestoreList& list,
               const std::string& bucket)
      : store_(store), loader_(store), storage_(storage), list_(list) {
    if (bucket.empty()) return;
    const std::string id = blobs::NewId();
    bucket_ = bucket + (bucket.ends_with('/') ? "" : "/") + id;
    loader_.Change(core::Table::kMeta, core::kStoreIdRow, id);
  }

  absl::Status Load(std::istream& backup) {
    WEIR_RETURN_IF_ERROR(ReadBackup(
        backup,
        [&](core::Table table, std::string row, std::string value) {
          AddRow(table, std::move(row), std::move(value));
        },
        [&](const std::string& id, std::string_view piece) {
          return id.empty() ? GiveUp(std::string(piece)) : AddPiece(id, piece);
        }));
    if (missing_ != 0) return DamagedBackup("it lacks some of its large values");
    loader_.Commit();
    if (lost_ > 0) {
      Log(Level::kWarn, "the backup lacks large values that were damaged; reading them fails",
          {{"count", lost_}});
    }
    return absl::OkStatus();
  }

 private:
  void AddRow(core::Table table, std::string row, std::string value) {
    if (table == core::Table::kMeta && row == core::kStoreIdRow) return;
    if (table == core::Table::kBlobs) {
      store::BlobRecord record;
      // The id will name a file, and the backup's checksum is still to come.
      const bool sound = record.ParseFromString(value) && record.blob().id() == row &&
                         !row.empty() && std::ranges::all_of(row, absl::ascii_isalnum);
      if (sound && record.state() != store::BlobRecord::READY) return;
      ++missing_;
      if (!sound) return;
      record.set_bucket(bucket_);
      value = record.SerializeAsString();
    }
    loader_.Change(table, std::move(row), std::move(value));
  }

  absl::Status AddPiece(const std::string& id, std::string_view piece) {
    if (!writer_) WEIR_RETURN_IF_ERROR(StartBlob(id));
    const bool last = piece.empty();
    if (id != record_.blob().id() || piece.size() > left_ || (last && left_ > 0)) {
      return DamagedBackup("a large value has the wrong size");
    }
    left_ -= piece.size();
    if (!last) return writer_->Add(piece);
    WEIR_ASSIGN_OR_RETURN(const std::string sum, std::exchange(writer_, nullptr)->Finish());
    if (sum != record_.blob().sha256()) return DamagedBackup("a large value has the wrong digest");
    --missing_;
    return absl::OkStatus();
  }

  // Its record stays, so that its jobs say what is wrong, as they did in the original.
  absl::Status GiveUp(const std::string& id) {
    if (!writer_) WEIR_RETURN_IF_ERROR(StartBlob(id));
    if (id != record_.blob().id()) return DamagedBackup("a large value is out of place");
    writer_.reset();
    --missing_;
    ++lost_;
    return storage_.Delete(record_);
  }

  absl::Status StartBlob(const std::string& id) {
    loader_.Commit();
    const std::optional<std::string> stored = store_.Get(core::Table::kBlobs, id);
    if (!stored || id <= record_.blob().id()) return DamagedBackup("a large value is out of place");
    record_ = core::Parse<store::BlobRecord>(*stored);
    left_ = record_.blob().size();
    WEIR_RETURN_IF_ERROR(list_.Add(record_));
    WEIR_ASSIGN_OR_RETURN(writer_, storage_.Write(record_));
    return absl::OkStatus();
  }

  Store& store_;
  Loader loader_;
  const blobs::Storage& storage_;
  blobs::RestoreList& list_;
  std::string bucket_;        // With the store's id.
  uint64_t missing_ = 0;      // Records whose bytes have not come.
  uint64_t lost_ = 0;         // Those that the backup has no bytes for.
  store::BlobRecord record_;  // Of the last blob that was begun.
  std::unique_ptr<blobs::Writer> writer_;
  uint64_t left_ = 0;
};

absl::Status DeleteListed(blobs::RestoreList& list, const blobs::Storage& storage) {
  absl::Status status = list.Drain([&](const store::BlobRecords& some) {
    for (const store::BlobRecord& record : some.records()) {
      WEIR_RETURN_IF_ERROR(storage.Delete(record));
    }
    return absl::OkStatus();
  });
  if (status.ok()) return status;
  return Error(status.code(),
               "cannot delete the large values of an unfinished restore: {}; try again, or remove "
               "{} to leave them",
               MessageOf(status), list.path());
}

}  // namespace

absl::Status LoadBackup(std::istream& backup, const std::string& folder,
                        const std::string& bucket) {
  WEIR_RETURN_IF_ERROR(CreateFolders(*rocksdb::Env::Default(), folder));
  WEIR_ASSIGN_OR_RETURN(const auto list, blobs::RestoreList::Open(folder));
  const blobs::Storage storage(folder);
  WEIR_RETURN_IF_ERROR(DeleteListed(*list, storage));
  std::error_code ignored;
  const bool had_folder = std::filesystem::exists(BlobsPath(folder), ignored);
  if (had_folder && !std::filesystem::is_empty(BlobsPath(folder), ignored)) {
    return Error(Code::kAlreadyExists,
                 "the data folder {} has another store's large values; move {} away, or choose "
                 "another folder with --data",
                 folder, BlobsPath(folder));
  }
  absl::Status status = BuildStore(folder, [&](const std::string& draft) -> absl::Status {
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(draft));
    return BackupLoader(*store, storage, *list, bucket).Load(backup);
  });
  if (status.ok()) return list->Clear();
  // If a store is there after all, its coordinator can tell which of the blobs are its own.
  if (HasStore(folder)) return status;
  if (const absl::Status deleted = DeleteListed(*list, storage); !deleted.ok())
    Log(Level::kWarn, "the restore has left large values", {{"error", MessageOf(deleted)}});
  if (!had_folder) std::filesystem::remove(BlobsPath(folder), ignored);
  return status;
}

}  // namespace weir

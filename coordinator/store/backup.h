// Copying a live store, and getting a store back. backup_file.h has the layout of a backup.
#pragma once

#include <istream>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/store/store.h"

namespace weir {

namespace blobs {
class Storage;
}

// The store as it was between two commits, at construction. Any thread may make one while commits
// go on, and one thread at a time may read it. It must not outlive the store, and while it lasts
// the store cannot reclaim the space of what it shows.
class Backup {
 public:
  // With `storage`, it also holds every blob that is ready, and none is swept while it lasts.
  // Without, it is good only for seeding a replica, unless there are none.
  explicit Backup(Store& store, const blobs::Storage* storage = nullptr);
  ~Backup();

  // The next piece, of at most 1 MiB, or an empty one after the last. An error is final.
  absl::StatusOr<std::string> Next();
  // After the last piece: kDataLoss if it lacks blobs that are missing or damaged. It names their
  // jobs. Such a backup can be restored.
  absl::Status Damage() const;

 private:
  struct Cursor;
  std::unique_ptr<Cursor> cursor_;
};

// Makes the store of the data folder `folder`, which must have none, from a backup. The store
// appears whole or not at all. It has core::kRestoredRow, and is migrated when it is next opened.
// The blobs go in that folder, or under a new store id in `bucket`, which is like the config's
// `blobs`. So it shares none with the store that the backup is of.
absl::Status Restore(std::istream& backup, const std::string& folder,
                     const std::string& bucket = "");

// Gives `folder` an exact copy of the store that a backup is of, which it builds in the folder
// `scratch`. Any store that it has, which must be closed, stays until the copy is whole.
absl::Status ReplaceWithCopy(std::istream& backup, const std::string& folder,
                             const std::string& scratch);

}  // namespace weir

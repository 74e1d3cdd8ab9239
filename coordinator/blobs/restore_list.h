#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/fd.h"
#include "weir/store/records.pb.h"

namespace weir::blobs {

// The blobs that a restore has begun to write, in a file of the data folder. No store knows of them
// until the restore has finished, so this is how they are found if it is killed.
class RestoreList {
 public:
  static bool IsIn(const std::string& folder);
  // Creates it if it is missing. Only one process can have it open.
  static absl::StatusOr<std::unique_ptr<RestoreList>> Open(const std::string& folder);
  // Removes the file if it is empty.
  ~RestoreList();

  // Durable. What an earlier process left must have been drained.
  absl::Status Add(const store::BlobRecord& record);
  // Passes on all that it has, some at a time, and then clears it unless `take` has failed.
  absl::Status Drain(absl::FunctionRef<absl::Status(const store::BlobRecords&)> take);
  absl::Status Clear();

  const std::string& path() const { return path_; }

 private:
  RestoreList(std::string path, Fd file) : path_(std::move(path)), file_(std::move(file)) {}

  const std::string path_;
  const Fd file_;
};

}  // namespace weir::blobs

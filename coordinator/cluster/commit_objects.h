#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "coordinator/blobs/s3.h"
#include "coordinator/cluster/entries.h"

namespace weir::cluster {

// Keeps large values out of etcd. A commit that has one is put in the cluster's bucket, as
// BLOBS/journal/CLUSTER/OFFSET-RANDOM, and its entry only names it. The name says when it may be
// deleted, so a listing also finds what a failed or deposed leader left. Thread-safe.
class CommitObjects {
 public:
  CommitObjects() : s3_(ProcessEnvironment) {}
  ~CommitObjects() { s3_.Stop(); }

  // For a commit that is to follow `head`, where `blobs` is the config's. Returns nothing if it
  // should go through etcd, as it does while the bucket is down or slow. One thread calls it.
  std::optional<store::Entry::Object> Put(const core::Changes& changes, const std::string& blobs,
                                          const Position& head);

  // Fetches the parts of those entries that name an object. It drops the entries from where that
  // fails or comes to too much, but fails rather than drop the first.
  absl::Status Fetch(std::vector<std::string>& entries);

  // Deletes the objects that a journal no longer needs. It is cheap if there can be none, and it
  // is how a bucket that has failed comes back into use. One thread calls it.
  void Sweep(uint64_t trimmed_offset);
  // For a cluster that has ended.
  absl::Status DeleteAll(const std::string& blobs, const std::string& cluster);

  absl::Status write_problem() const;
  absl::Status read_problem() const;
  // Makes calls to the bucket fail within a second, now and from now on.
  void Stop() { s3_.Stop(); }

 private:
  // When to list a folder again.
  struct Due {
    uint64_t offset = 0;
    Time time;
  };

  absl::StatusOr<blobs::AwsResponse> Send(const std::string& name, blobs::AwsRequest request);
  absl::Status Write(const std::string& name, const std::string& bytes);
  absl::StatusOr<std::string> Read(const store::Entry::Object& object);
  absl::Status Probe(const std::string& folder);
  absl::StatusOr<uint64_t> DeleteUpTo(const std::string& folder, uint64_t offset);
  void NoteObject(const std::string& folder, uint64_t offset);

  blobs::S3 s3_;
  mutable std::mutex mutex_;
  std::string folder_;                  // The one in use, if any.
  std::map<std::string, Due> folders_;  // And those from before `blobs` changed.
  absl::Status write_problem_;
  absl::Status read_problem_;
  std::future<absl::Status> write_;  // Last, as its thread uses the rest.
};

}  // namespace weir::cluster

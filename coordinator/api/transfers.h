// Moves large values in and out, for gRPC and HTTP alike. Every call blocks.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "coordinator/api/places.h"
#include "coordinator/blobs/storage.h"
#include "coordinator/core/tables/caller.h"
#include "weir/v1/blobs.pb.h"

namespace weir::api {

class Api;

// It may outlive the term.
struct Download {
  uint64_t size = 0;
  std::function<absl::StatusOr<std::string>()> next;  // As blobs::Reader::Next.
};

// Thread-safe.
class Transfers {
 public:
  // Gives the next bytes, which last until it is called again, or none at the end.
  using Source = absl::FunctionRef<absl::StatusOr<std::string_view>()>;

  explicit Transfers(Api& api) : api_(api) {}

  // If it fails, the sweeper deletes what it wrote.
  absl::StatusOr<v1::UploadResponse> Upload(const core::Caller& caller, uint64_t size,
                                            Source source);
  absl::StatusOr<Download> StartDownload(const core::Caller& caller,
                                         const v1::DownloadRequest& request);

 private:
  absl::Status CheckRoom(uint64_t size) const;
  // Returns the digest.
  absl::StatusOr<std::string> Receive(const store::BlobRecord& record, Source source,
                                      std::unique_ptr<blobs::Writer>& writer);

  Api& api_;
  const std::shared_ptr<Places> uploads_ = std::make_shared<Places>();
  const std::shared_ptr<Places> downloads_ = std::make_shared<Places>();
  std::atomic<uint64_t> unwritten_ = 0;  // By the uploads to the data folder that are in flight.
};

}  // namespace weir::api

#include "coordinator/api/transfers.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/log.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/api/api.h"
#include "coordinator/core/operating/transfers.h"
#include "coordinator/core/state/calls.h"

namespace weir::api {

absl::StatusOr<v1::UploadResponse> Transfers::Upload(const core::Caller& caller, uint64_t size,
                                                     Source source) {
  // On a disk that is already full, not even the record is written.
  if (const ConfigPtr config = api_.inbox.config(); config->blobs().empty()) {
    WEIR_RETURN_IF_ERROR(api_.vitals.CheckRoomForJobs(*config));
  }
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<void> place, uploads_->Take(api_.stop_token()));
  v1::Blob blob;
  blob.set_id(blobs::NewId());
  blob.set_size(size);
  WEIR_ASSIGN_OR_RETURN(const auto record, api_.AskCore<store::BlobRecord>(
                                               core::CallTo<core::BeginUpload>(blob), caller));
  std::unique_ptr<blobs::Writer> writer;
  const absl::StatusOr<std::string> digest = Receive(record, source, writer);
  if (writer && writer->MayStillWrite()) {
    WEIR_RETURN_IF_ERROR(
        api_.AskCore<v1::Blob>(core::CallTo<core::ExpectLateWrite>(blob), caller).status());
  }
  writer.reset();
  blob.set_sha256(digest.value_or(""));
  auto response = api_.AskCore<v1::UploadResponse>(core::CallTo<core::EndUpload>(blob), caller);
  WEIR_RETURN_IF_ERROR(digest.status());
  // The blob has died meanwhile, so the sweeper may have come before its bytes.
  if (absl::IsAborted(response.status())) api_.storage.Delete(record).IgnoreError();
  return response;
}

absl::Status Transfers::CheckRoom(uint64_t size) const {
  if (api_.replica != nullptr) {
    return absl::FailedPreconditionError(
        "a cluster keeps values over 1 MiB in a bucket; set `blobs: s3://BUCKET/PREFIX` in its "
        "config");
  }
  const uint64_t disk = api_.store.FreeBytes();
  const uint64_t free = disk - std::min<uint64_t>(disk, unwritten_ - size);
  const uint64_t least = api_.inbox.config()->min_free_bytes();
  if (free >= size && free - size >= least) return absl::OkStatus();
  return Error(Code::kResourceExhausted,
               "the coordinator's disk has {} free, so a value of {} would take it under "
               "min_free_bytes of {}; free some space, or set `blobs` to a bucket",
               SizeText(free), SizeText(size), SizeText(least));
}

absl::StatusOr<std::string> Transfers::Receive(const store::BlobRecord& record, Source source,
                                               std::unique_ptr<blobs::Writer>& writer) {
  uint64_t reserved = record.bucket().empty() ? record.blob().size() : 0;
  unwritten_ += reserved;
  const absl::Cleanup release = [&] { unwritten_ -= reserved; };
  if (record.bucket().empty()) {
    WEIR_RETURN_IF_ERROR(CheckRoom(reserved));
  }
  WEIR_ASSIGN_OR_RETURN(writer, api_.storage.Write(record));
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const std::string_view bytes, source());
    if (bytes.empty()) return writer->Finish();
    WEIR_RETURN_IF_ERROR(writer->Add(bytes));
    const uint64_t used = std::min<uint64_t>(reserved, bytes.size());
    reserved -= used;
    unwritten_ -= used;
  }
}

absl::StatusOr<Download> Transfers::StartDownload(const core::Caller& caller,
                                                  const v1::DownloadRequest& request) {
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<void> place, downloads_->Take(api_.stop_token()));
  WEIR_ASSIGN_OR_RETURN(const auto record, api_.AskCore<store::BlobRecord>(
                                               core::CallTo<core::FindBlob>(request), caller));
  const std::shared_ptr<blobs::Reader> reader = api_.storage.Read(record);
  return Download{record.blob().size(), [place, reader, job = request.job_id()] {
                    absl::StatusOr<std::string> piece = reader->Next();
                    if (absl::IsDataLoss(piece.status())) {
                      Log(Level::kError, "cannot read a large value",
                          {{"job", job}, {"error", MessageOf(piece.status())}});
                    }
                    return piece;
                  }};
}

}  // namespace weir::api

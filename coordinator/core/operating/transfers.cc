#include "coordinator/core/operating/transfers.h"

#include "coordinator/core/jobs/view.h"

namespace weir::core {

absl::StatusOr<store::BlobRecord> BeginUpload(Context& c, const Caller& caller, v1::Blob& request) {
  const uint64_t most = c.config->has_max_value() ? c.config->max_value() : kDefaultMaxValueBytes;
  if (request.size() > most) {
    return Error(Code::kOutOfRange, "size: {} bytes is over the limit of {}; raise max_value",
                 request.size(), most);
  }
  WEIR_RETURN_IF_ERROR(c.CheckMemory("uploads", c.blobs.untaken(), c.memory.floors.callers));
  store::BlobRecord record;
  *record.mutable_blob() = request;
  record.set_uploader(caller.api_key().name());
  c.blobs.Begin(record, c.config->blobs());
  return record;
}

v1::Blob ExpectLateWrite(Context& c, const Caller& /*caller*/, const v1::Blob& request) {
  c.blobs.ExpectLateWrite(request.id());
  return request;
}

absl::StatusOr<v1::UploadResponse> EndUpload(Context& c, const Caller& /*caller*/,
                                             v1::Blob& request) {
  if (!c.blobs.End(request)) return absl::AbortedError("the upload took over an hour");
  v1::UploadResponse response;
  *response.mutable_blob() = request;
  return response;
}

absl::StatusOr<store::BlobRecord> FindBlob(const Context& c, const v1::Confinement& key,
                                           const v1::DownloadRequest& request) {
  const uint64_t job_id = request.job_id();
  const bool may_read =
      Sees(c, key, job_id) &&
      (Owns(c, key, job_id) ? c.blobs.Holds(job_id, request.id())
                            : c.blobs.Holds(job_id, Blobs::Role::kResult, request.id()));
  std::optional<store::BlobRecord> record = may_read ? c.blobs.Read(request.id()) : std::nullopt;
  if (record) return *std::move(record);
  return Error(Code::kNotFound, "job {} has no such value; it may have passed its retention",
               job_id);
}

void SweepBlobs(Context& c, CallId from, const Caller& /*caller*/,
                const store::BlobRecords& deleted) {
  for (const store::BlobRecord& record : deleted.records()) c.blobs.Forget(record.blob().id());
  c.blob_sweeper = from;
}

store::BlobRecords AddDeadBlobs(Context& c, const Caller& /*caller*/,
                                const store::BlobRecords& request) {
  for (const store::BlobRecord& record : request.records()) c.blobs.AddDead(record);
  return {};
}

void AnswerSweeper(Context& c) {
  c.out.Reply(std::exchange(c.blob_sweeper, 0), c.blobs.NextDead());
}

}  // namespace weir::core

// What the service Blobs asks of the core. It moves the bytes itself.
#pragma once

#include "coordinator/core/state/context.h"
#include "weir/v1/blobs.pb.h"

namespace weir::core {

// Before the first byte is written. The request has a new random id and the size, and the answer
// adds the bucket.
absl::StatusOr<store::BlobRecord> BeginUpload(Context& c, const Caller& caller, v1::Blob& request);
// Before EndUpload, if a write to the bucket got no answer.
v1::Blob ExpectLateWrite(Context& c, const Caller& caller, const v1::Blob& request);
// Once the bytes are durable, with their digest; or without one, to give the upload up. If it
// fails, the blob has died, and the caller must delete what it wrote since.
absl::StatusOr<v1::UploadResponse> EndUpload(Context& c, const Caller& caller, v1::Blob& request);

absl::StatusOr<store::BlobRecord> FindBlob(const Context& c, const v1::Confinement& key,
                                           const v1::DownloadRequest& request);

// Takes the blobs whose bytes have been deleted. It answers with more dead ones, once there are
// any. There is one such call at a time.
void SweepBlobs(Context& c, CallId from, const Caller& caller, const store::BlobRecords& deleted);
void AnswerSweeper(Context& c);
// Has these swept too, except those that the store has records of.
store::BlobRecords AddDeadBlobs(Context& c, const Caller& caller,
                                const store::BlobRecords& request);

}  // namespace weir::core

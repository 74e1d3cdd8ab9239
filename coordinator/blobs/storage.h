// The bytes of blobs. The core keeps their records.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/sha256.h"
#include "weir/store/records.pb.h"

namespace weir::blobs {

class Input;
class Output;
class S3;

// Writes one blob. After an error, or without Finish, whatever it wrote stays until a Delete.
class Writer {
 public:
  Writer(std::unique_ptr<Output> output, uint64_t size);
  ~Writer();

  // Refuses more than the blob's size in all.
  absl::Status Add(std::string_view bytes);
  // Refuses less than that. Once it has returned their SHA-256, the bytes are durable.
  absl::StatusOr<std::string> Finish();
  // True if a write got no answer, so that it may land after a Delete.
  bool MayStillWrite() const;

 private:
  const std::unique_ptr<Output> output_;
  const uint64_t size_;
  uint64_t written_ = 0;
  Sha256 hash_;
};

// Reads one blob.
class Reader {
 public:
  Reader(std::unique_ptr<Input> input, v1::Blob blob);
  ~Reader();

  // The next piece, of at most 1 MiB, or an empty one after the last. A missing or damaged blob
  // gives kDataLoss, at the latest in place of its last piece. An error is final.
  absl::StatusOr<std::string> Next();

 private:
  const std::unique_ptr<Input> input_;
  const v1::Blob blob_;
  uint64_t read_ = 0;
  Sha256 hash_;
};

// A blob whose record has no `bucket` is the file DATA_FOLDER/blobs/ID, and any other is the object
// BUCKET/ID, which is reached as the AWS_* variables say. Every call blocks, and a Writer or Reader
// takes under 10 MiB. Those may outlive this. Thread-safe.
class Storage {
 public:
  explicit Storage(const std::string& data_folder);

  // It uses the record's bucket, id and size, and replaces any bytes that are there.
  absl::StatusOr<std::unique_ptr<Writer>> Write(const store::BlobRecord& record) const;
  std::unique_ptr<Reader> Read(const store::BlobRecord& record) const;
  // Durable, and it includes unfinished writes. It is no error if there is nothing to delete.
  absl::Status Delete(const store::BlobRecord& record) const;

  // While the result lives, the sweeper leaves alone the blobs that die. Take it before a snapshot
  // of the store, and every blob that is READY in the snapshot can be read.
  [[nodiscard]] std::shared_ptr<void> PauseSweeps() const { return pauses_; }
  bool AreSweepsPaused() const { return pauses_.use_count() > 1; }

  // Makes calls that wait for a bucket fail within a second, now and from now on.
  void Stop();

 private:
  const std::string folder_;
  const std::shared_ptr<S3> s3_;
  const std::shared_ptr<void> pauses_ = std::make_shared<bool>();
};

// 128 random bits, in hex.
std::string NewId();

}  // namespace weir::blobs

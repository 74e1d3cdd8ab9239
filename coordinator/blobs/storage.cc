#include "coordinator/blobs/storage.h"

#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <future>
#include <utility>

#include "absl/strings/escaping.h"
#include "common/config.h"
#include "common/limits.h"
#include "common/status.h"
#include "coordinator/blobs/files.h"
#include "coordinator/blobs/objects.h"
#include "coordinator/blobs/s3.h"

namespace weir::blobs {
namespace {

constexpr size_t kIdBytes = 16;
constexpr size_t kLeastBytesForThread = 256 * kKiB;

Object ObjectOf(const store::BlobRecord& record) {
  return {record.bucket() + "/" + record.blob().id(), record.blob().size()};
}

}  // namespace

Writer::Writer(std::unique_ptr<Output> output, uint64_t size)
    : output_(std::move(output)), size_(size) {}

Writer::~Writer() = default;

absl::Status Writer::Add(std::string_view bytes) {
  if (bytes.size() > size_ - written_)
    return Invalid("data: there is more than the `size` of {} bytes", size_);
  written_ += bytes.size();
  // Hashing takes about as long as writing, so a large part gets a thread for it.
  const auto hashed =
      std::async(bytes.size() < kLeastBytesForThread ? std::launch::deferred
                                                     : std::launch::async | std::launch::deferred,
                 [&] { hash_.Add(bytes); });
  absl::Status status = output_->Add(bytes);
  hashed.wait();
  return status;
}

absl::StatusOr<std::string> Writer::Finish() {
  if (written_ < size_)
    return Invalid("data: it ended after {} bytes, short of the `size` of {}", written_, size_);
  WEIR_RETURN_IF_ERROR(output_->Finish());
  return hash_.Digest();
}

bool Writer::MayStillWrite() const { return output_->MayStillWrite(); }

Reader::Reader(std::unique_ptr<Input> input, v1::Blob blob)
    : input_(std::move(input)), blob_(std::move(blob)) {}

Reader::~Reader() = default;

absl::StatusOr<std::string> Reader::Next() {
  if (read_ == blob_.size()) return "";
  WEIR_ASSIGN_OR_RETURN(std::string piece,
                        input_->Read(std::min<uint64_t>(kMaxBlobPartBytes, blob_.size() - read_)));
  read_ += piece.size();
  hash_.Add(piece);
  if (piece.empty() || (read_ == blob_.size() && hash_.Digest() != blob_.sha256())) {
    return Error(Code::kDataLoss, "the stored value {} is damaged: it does not match its digest",
                 blob_.id());
  }
  return piece;
}

Storage::Storage(const std::string& data_folder)
    : folder_(data_folder + "/blobs"), s3_(std::make_shared<S3>(ProcessEnvironment)) {}

absl::StatusOr<std::unique_ptr<Writer>> Storage::Write(const store::BlobRecord& record) const {
  const v1::Blob& blob = record.blob();
  // A restore takes its records from a file, and the id becomes a path.
  if (blob.id().size() != 2 * kIdBytes ||
      blob.id().find_first_not_of("0123456789abcdef") != std::string::npos) {
    return Invalid("a blob's id must be {} hex digits", 2 * kIdBytes);
  }
  if (!record.bucket().empty())
    return std::make_unique<Writer>(WriteToObject(s3_, ObjectOf(record)), blob.size());
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Output> output, WriteToFile(folder_, blob.id()));
  return std::make_unique<Writer>(std::move(output), blob.size());
}

std::unique_ptr<Reader> Storage::Read(const store::BlobRecord& record) const {
  return std::make_unique<Reader>(record.bucket().empty()
                                      ? ReadFromFile(folder_, record.blob().id())
                                      : ReadFromObject(s3_, ObjectOf(record)),
                                  record.blob());
}

absl::Status Storage::Delete(const store::BlobRecord& record) const {
  return record.bucket().empty() ? DeleteFile(folder_, record.blob().id())
                                 : DeleteObject(*s3_, ObjectOf(record));
}

void Storage::Stop() { s3_->Stop(); }

std::string NewId() {
  std::array<unsigned char, kIdBytes> bytes{};
  WEIR_CHECK(RAND_bytes(bytes.data(), bytes.size()) == 1);
  return absl::BytesToHexString(std::string(bytes.begin(), bytes.end()));
}

}  // namespace weir::blobs

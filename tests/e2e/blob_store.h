// The coordinator's side of large values, called with nothing but the generated stubs.
#pragma once

#include <csignal>
#include <filesystem>
#include <memory>
#include <random>
#include <string>

#include "common/client/channel.h"
#include "common/limits.h"
#include "common/status.h"
#include "tests/e2e/curl.h"
#include "tests/e2e/e2e.h"
#include "weir/v1/blobs.grpc.pb.h"

namespace weir::test::blob_store {

using testing::IsEmpty;
using enum absl::StatusCode;

inline std::string Noise(size_t size) {
  std::minstd_rand random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

MATCHER_P2(IsError, code, text, "") {
  *result_listener << arg.status();
  return arg.status().code() == code && arg.status().message().find(text) != std::string::npos;
}

// An upload that is still open.
class Uploading {
 public:
  Uploading(const Endpoint& endpoint, uint64_t size) : stub_(NewChannel(endpoint)) {
    AddApiKey(endpoint, context);
    writer_ = stub_.Upload(&context, &response_);
    v1::UploadRequest first;
    first.set_size(size);
    writer_->Write(first);
  }

  Uploading& Send(const std::string& bytes, size_t each = kMiB) {
    v1::UploadRequest part;
    for (size_t at = 0; at < bytes.size(); at += each) {
      part.set_data(bytes.substr(at, each));
      writer_->Write(part);
    }
    return *this;
  }

  absl::StatusOr<v1::Blob> Finish() {
    writer_->WritesDone();
    WEIR_RETURN_IF_ERROR(FromGrpc(writer_->Finish()));
    return response_.blob();
  }

  grpc::ClientContext context;

 private:
  v1::Blobs::Stub stub_;
  v1::UploadResponse response_;
  std::unique_ptr<grpc::ClientWriter<v1::UploadRequest>> writer_;
};

class BlobStore : public testing::Test {
 protected:
  Endpoint Me() const {
    Endpoint endpoint(fleet.address());
    endpoint.api_key = key;
    return endpoint;
  }

  absl::StatusOr<v1::Blob> Upload(const std::string& bytes) const {
    return Uploading(Me(), bytes.size()).Send(bytes).Finish();
  }

  absl::StatusOr<uint64_t> Submit(const v1::Blob& blob) const {
    v1::JobSpec job;
    job.set_type("t");
    *job.mutable_blob() = blob;
    WEIR_ASSIGN_OR_RETURN(const v1::Answer answer, Client(Me()).Submit(job));
    return answer.id();
  }

  absl::StatusOr<std::string> Download(uint64_t job, const v1::Blob& blob) const {
    v1::Blobs::Stub stub(NewChannel(Me()));
    grpc::ClientContext context;
    AddApiKey(Me(), context);
    v1::DownloadRequest request;
    request.set_job_id(job);
    request.set_id(blob.id());
    const auto reader = stub.Download(&context, request);
    std::string bytes;
    for (v1::DownloadResponse part; reader->Read(&part);) bytes += part.data();
    WEIR_RETURN_IF_ERROR(FromGrpc(reader->Finish()));
    return bytes;
  }

  Reply Get(uint64_t job, const v1::Blob& blob) const {
    return Curl(fmt::format("{}/blobs/{}/{}", fleet.url(), job, blob.id()),
                {"--header", "X-API-Key: " + key});
  }

  void Delete(uint64_t job) const { ASSERT_EQ(Client(Me()).Delete(job), absl::OkStatus()); }

  void AwaitBlobs(uint64_t count) const {
    Eventually(fmt::format("there are {} blobs", count),
               [&] { return Must(Client(Me()).Stats()).blobs().count() == count; });
  }

  void KillCoordinator() {
    fleet.coordinator().Signal(SIGKILL);
    fleet.coordinator().Wait();
  }

  Words Files() const {
    Words names;
    std::error_code missing;
    for (const auto& each : std::filesystem::directory_iterator(fleet.Path("data/blobs"), missing))
      names.push_back(each.path().filename());
    return names;
  }

  Fleet fleet;
  std::string key;
};

}  // namespace weir::test::blob_store

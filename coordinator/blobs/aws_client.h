// Requests to AWS's services, and to those that imitate them.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace weir::blobs {

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;  // May be empty.
};

struct AwsRequest {
  std::string method;
  // Before version 8.3, libcurl signs it as it stands. So its path and query must be encoded with
  // UrlEncode, and its parameters must be in order, each with its "=".
  std::string url;
  std::vector<std::string> headers;
  std::string_view body;
  size_t most_bytes = 0;              // Of the answer, if that may be over 1 MiB.
  std::chrono::seconds patience{8};   // For the next byte to move, either way.
  std::optional<Credentials> signer;  // For S3.
  // Is set if the server may yet carry out a try that it has not answered, even after a success.
  bool* in_doubt = nullptr;
};

struct AwsResponse {
  bool ok() const { return error.empty(); }

  std::string body;
  std::string etag;
  std::string error;    // A code such as "NoSuchKey", or "HTTP 404" if there is none.
  std::string message;  // Goes with it.
};

// Keeps its connections open. Thread-safe.
class AwsClient {
 public:
  // An empty `ca_file` stands for the system's.
  AwsClient(std::string region, std::string ca_file);

  // Tries again after a failure that may pass, and then gives kUnavailable. So a response with an
  // error is a refusal.
  absl::StatusOr<AwsResponse> Send(const AwsRequest& request);
  // Makes Send fail within a second, now and from now on.
  void Stop() { stopped_ = true; }

  const std::string& region() const { return region_; }

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  absl::StatusOr<AwsResponse> SendOnce(const AwsRequest& request);
  Handle TakeHandle();

  const std::string region_;
  const std::string ca_file_;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

// As signing wants it: all but letters, digits and "-._~".
std::string UrlEncode(std::string_view text);

// The text of each element that the XPath selects; or of the first, which is empty if there is
// none.
std::vector<std::string> XmlTexts(std::string_view xml, const std::string& path);
std::string XmlText(std::string_view xml, const std::string& path);

}  // namespace weir::blobs

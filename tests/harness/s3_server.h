#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

#include "tests/harness/process.h"

namespace weir::test {

// A real S3 server on loopback, SeaweedFS, which checks signatures. It has one bucket, "bucket".
// It takes 15 s to start.
class S3Server {
 public:
  explicit S3Server(std::filesystem::path folder);
  ~S3Server();

  // Starting it again reuses its folder and its ports.
  void Start();
  void Kill() { process_.reset(); }

  std::string address() const;
  // For a coordinator, which reaches it directly or through a proxy.
  Words environment() const { return environment(address()); }
  static Words environment(const std::string& through);
  Words Keys() const;
  // The keys of unfinished multipart uploads.
  Words Uploads() const;
  // Returns the body. `path` follows the bucket's name, and is encoded.
  std::string Request(const std::string& method, const std::string& path,
                      const std::string& body = "") const;

 private:
  const std::filesystem::path folder_;
  std::array<int, 8> ports_{};
  std::optional<Process> process_;
};

}  // namespace weir::test

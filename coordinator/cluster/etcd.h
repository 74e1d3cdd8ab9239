#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "weir/endpoint.h"
#include "weir/etcd/etcd.pb.h"

namespace grpc {
class Channel;
}

namespace weir::cluster {

struct EtcdOptions {
  std::string urls;  // With commas between them.
  std::string prefix = "weir";
  TlsFiles tls;
  std::string user;  // "NAME:PASSWORD", or empty.
};

// Calls etcd through one member after another. Each call is one short try. Thread-safe.
class Etcd {
 public:
  static absl::StatusOr<std::unique_ptr<Etcd>> Connect(const EtcdOptions& options);

  absl::StatusOr<etcd::Outcome> Run(const etcd::Transaction& transaction);
  absl::Status Compact(int64_t revision);
  absl::StatusOr<uint64_t> DatabaseBytes();

 private:
  struct Member {
    std::string url;
    std::shared_ptr<grpc::Channel> channel;
  };

  Etcd() = default;
  absl::StatusOr<std::string> Call(const char* path, const std::string& request);

  std::vector<Member> members_;
  etcd::Login login_;
  std::mutex mutex_;
  size_t current_ = 0;
  size_t failures_ = 0;  // In a row.
  std::string token_;
};

}  // namespace weir::cluster

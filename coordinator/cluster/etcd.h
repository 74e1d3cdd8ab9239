#pragma once

#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "common/limits.h"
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

// Calls etcd through one member after another. Each call is one try. An error is PERMISSION_DENIED
// if the user may not do that, OUT_OF_RANGE for a revision that has been compacted, and otherwise
// UNAVAILABLE. Thread-safe.
class Etcd {
 public:
  static absl::StatusOr<std::unique_ptr<Etcd>> Connect(const EtcdOptions& options);

  absl::StatusOr<etcd::Outcome> Run(const etcd::Transaction& transaction);
  // Waits until it has finished.
  absl::Status Compact(int64_t revision, const std::stop_token& stop);
  absl::StatusOr<uint64_t> DatabaseBytes();

 private:
  struct Member {
    std::string url;
    Endpoint endpoint;
    std::shared_ptr<grpc::Channel> channel;
    Time heard_at = SteadyNow();  // Or when the channel was made.
  };

  // How long a try may take. A member that is frozen must cost less than a standby's patience, and
  // an etcd that is slow must get through.
  struct Pace {
    Duration least = kEtcdTry;
    Duration slowest{};   // Of the recent calls.
    size_t timeouts = 0;  // In a row.
  };

  Etcd() = default;
  absl::StatusOr<std::string> Call(const char* path, const std::string& request, Pace& pace,
                                   const std::stop_token& stop = {});

  std::vector<Member> members_;
  etcd::Login login_;
  std::mutex mutex_;
  size_t current_ = 0;
  Pace reads_;
  Pace writes_;  // They wait for disks, which reads may not.
  std::string token_;
};

inline constexpr std::chrono::seconds kCommandPatience{10};

// Repeats a call to etcd while that is unavailable.
auto Patiently(const auto& call, Duration patience = kCommandPatience) {
  for (const Time until = SteadyNow() + patience;;) {
    auto result = call();
    if constexpr (requires { result.status(); }) {
      if (!absl::IsUnavailable(result.status()) || SteadyNow() >= until) return result;
    } else if (!absl::IsUnavailable(result) || SteadyNow() >= until) {
      return result;
    }
  }
}

}  // namespace weir::cluster

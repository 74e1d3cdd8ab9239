#pragma once

#include <sys/socket.h>

#include <string>

#include "absl/status/statusor.h"

namespace weir {

// Where a server is to listen.
struct ListenAddress {
  // Reads HOST:PORT, where port 0 picks a free one.
  static absl::StatusOr<ListenAddress> Resolve(const std::string& text);

  std::string Text() const { return WithPort(port); }
  bool IsAny() const { return host == "0.0.0.0" || host == "[::]"; }
  // With the IP address in place of the host.
  std::string Numeric() const;
  std::string WithPort(uint32_t actual) const { return host + ":" + std::to_string(actual); }

  std::string host;
  uint32_t port = 0;
  sockaddr_storage socket{};  // The first that the host resolves to.
  bool loopback = true;       // Whether all of them are.
};

}  // namespace weir

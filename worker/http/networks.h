// Which addresses a fetch may connect to.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace weir {

// An IPv4 address is held in its IPv6-mapped form, so that one rule covers both spellings.
using Address = std::array<uint8_t, 16>;

Address AddressOf(const sockaddr& socket_address);
std::string TextOf(const Address& address);

struct Network {
  // Reads "10.0.0.0/8", "fd00::/8", or a single address.
  static absl::StatusOr<Network> Parse(const std::string& text);
  bool Contains(const Address& address) const;

  Address first{};
  uint32_t bits = 0;
};

// Public addresses always are. Loopback, private, link-local and other special ones must be listed.
bool IsAllowed(const Address& address, const std::vector<Network>& listed);
absl::Status NotAllowed(const std::string& host, const Address& address);

}  // namespace weir

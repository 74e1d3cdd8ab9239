#include "common/net/listen.h"

#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/fd.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

bool IsLoopback(const sockaddr& address) {
  if (address.sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

}  // namespace

absl::StatusOr<ListenAddress> ListenAddress::Resolve(const std::string& text) {
  const size_t colon = text.rfind(':');
  ListenAddress address{.host = text.substr(0, colon)};
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port > UINT16_MAX) {
    return Invalid("{} is not HOST:PORT, like 0.0.0.0:7430", Quote(text));
  }
  const std::string name(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(name.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (error != 0) return Invalid("cannot resolve {}: {}", Quote(name), gai_strerror(error));
  std::memcpy(&address.socket, found->ai_addr, found->ai_addrlen);
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    address.loopback = address.loopback && IsLoopback(*each->ai_addr);
  }
  freeaddrinfo(found);
  if (!address.IsAny()) return address;
  // Both families, as gRPC takes them, where the host has both.
  address.socket = {};
  auto& any =
      reinterpret_cast<sockaddr_in6&>(address.socket);  // IPv4 has its port in the same place.
  any.sin6_family = Fd(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)) ? AF_INET6 : AF_INET;
  any.sin6_port = htons(address.port);
  return address;
}

std::string ListenAddress::Numeric() const {
  std::array<char, NI_MAXHOST> ip{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&socket), sizeof socket, ip.data(), ip.size(),
              nullptr, 0, NI_NUMERICHOST);
  return socket.ss_family == AF_INET ? fmt::format("{}:{}", ip.data(), port)
                                     : fmt::format("[{}]:{}", ip.data(), port);
}

}  // namespace weir

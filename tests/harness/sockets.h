#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <string>
#include <utility>

#include "common/fd.h"
#include "common/status.h"

namespace weir::test {

inline int PortOf(const std::string& address) {
  return std::stoi(address.substr(address.rfind(':') + 1));
}

inline sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// A socket that listens on a free port of loopback and never blocks, and that port.
inline std::pair<Fd, int> Listen() {
  Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_in address = Loopback(0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  WEIR_CHECK(bind(listener.get(), generic, size) == 0 && listen(listener.get(), SOMAXCONN) == 0 &&
             getsockname(listener.get(), generic, &size) == 0);
  return {std::move(listener), ntohs(address.sin_port)};
}

// None if nothing listens there.
inline Fd Connect(int port) {
  Fd connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = Loopback(port);
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return Fd();
  return connection;
}

}  // namespace weir::test

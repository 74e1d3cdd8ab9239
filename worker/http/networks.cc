#include "worker/http/networks.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

constexpr size_t kIpv4At = 12;

Address Mapped(const void* ipv4) {
  Address address{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::memcpy(&address[kIpv4At], ipv4, 4);
  return address;
}

bool IsIn(const Address& address, std::initializer_list<const char*> networks) {
  return std::ranges::any_of(
      networks, [&](const char* text) { return Network::Parse(text)->Contains(address); });
}

bool IsPublic(const Address& address) {
  if (IsIn(address, {"64:ff9b::/96"})) return IsPublic(Mapped(&address[kIpv4At]));  // NAT64
  if (IsIn(address, {"2002::/16"})) return IsPublic(Mapped(&address[2]));           // 6to4
  return IsIn(address, {"0.0.0.0/0", "2000::/3"}) &&
         !IsIn(address, {"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8",
                         "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16",
                         "198.18.0.0/15", "224.0.0.0/3", "2001::/32"});
}

}  // namespace

Address AddressOf(const sockaddr& socket_address) {
  if (socket_address.sa_family == AF_INET) {
    return Mapped(&reinterpret_cast<const sockaddr_in&>(socket_address).sin_addr);
  }
  Address address{};
  if (socket_address.sa_family == AF_INET6) {
    std::memcpy(address.data(), &reinterpret_cast<const sockaddr_in6&>(socket_address).sin6_addr,
                address.size());
  }
  return address;
}

std::string TextOf(const Address& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool ipv4 = address == Mapped(&address[kIpv4At]);
  return inet_ntop(ipv4 ? AF_INET : AF_INET6, &address[ipv4 ? kIpv4At : 0], text.data(),
                   text.size());
}

absl::StatusOr<Network> Network::Parse(const std::string& text) {
  const size_t slash = text.find('/');
  const std::string host = text.substr(0, slash);
  Network network;
  in_addr ipv4{};
  const bool is_ipv4 = inet_pton(AF_INET, host.c_str(), &ipv4) == 1;
  const uint32_t most = is_ipv4 ? 32 : 128;
  uint32_t bits = most;
  if ((!is_ipv4 && inet_pton(AF_INET6, host.c_str(), network.first.data()) != 1) ||
      (slash != std::string::npos &&
       (!absl::SimpleAtoi(text.substr(slash + 1), &bits) || bits > most))) {
    return Invalid("{} is not a network like 10.0.0.0/8 or fd00::/8", Quote(text));
  }
  if (is_ipv4) network.first = Mapped(&ipv4);
  network.bits = 128 - most + bits;
  return network;
}

bool Network::Contains(const Address& address) const {
  const size_t whole = bits / 8;
  return std::equal(first.begin(), first.begin() + whole, address.begin()) &&
         (bits % 8 == 0 || (first[whole] ^ address[whole]) >> (8 - bits % 8) == 0);
}

bool IsAllowed(const Address& address, const std::vector<Network>& listed) {
  return IsPublic(address) || std::ranges::any_of(listed, [&](const Network& network) {
           return network.Contains(address);
         });
}

absl::Status NotAllowed(const std::string& host, const Address& address) {
  return Error(
      Code::kPermissionDenied,
      "{} is at {}, which is not a public address; give the worker --allow-net {} to allow it",
      host, TextOf(address), TextOf(address));
}

}  // namespace weir

#include "common/client/address_list.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace weir {
namespace {

using AddressesByFamily = std::map<int, std::set<std::string>>;

std::vector<std::string> AddressesIn(const Endpoint& endpoint) {
  return absl::StrSplit(endpoint.address, absl::ByAnyChar(", "), absl::SkipEmpty());
}

void LookUpAddress(const std::string& address, AddressesByFamily& found) {
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos || absl::StrContains(address, '/')) return;
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (absl::StrContains(host, ':')) {
    return;  // One of gRPC's schemes.
  }
  const std::string port = address.substr(colon + 1);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* all = nullptr;
  if (getaddrinfo(host.c_str(), port.c_str(), &hints, &all) != 0) return;
  for (const addrinfo* each = all; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> ip{};
    getnameinfo(each->ai_addr, each->ai_addrlen, ip.data(), ip.size(), nullptr, 0, NI_NUMERICHOST);
    found[each->ai_family].insert(each->ai_family == AF_INET
                                      ? absl::StrCat(ip.data(), ":", port)
                                      : absl::StrCat("[", ip.data(), "]:", port));
  }
  freeaddrinfo(all);
}

}  // namespace

bool IsList(const Endpoint& endpoint) {
  return endpoint.address.find(',', 1) != std::string::npos &&
         !endpoint.address.starts_with("ipv") && absl::StrContains(endpoint.address, ':');
}

std::string FirstAddress(const Endpoint& endpoint) { return AddressesIn(endpoint).at(0); }

// gRPC's own lists take no names, and one family of addresses.
std::string LookUpReplicas(const Endpoint& endpoint) {
  AddressesByFamily found;
  if (!IsList(endpoint)) {
    LookUpAddress(endpoint.address, found);
    // One host may have an address in each family.
    std::erase_if(found, [](const auto& family) { return family.second.size() < 2; });
    if (found.empty()) return "";
  } else {
    for (const std::string& address : AddressesIn(endpoint)) LookUpAddress(address, found);
    if (found.empty()) return FirstAddress(endpoint);
  }
  const auto& [family, addresses] = *found.begin();
  return (family == AF_INET ? "ipv4:" : "ipv6:") + absl::StrJoin(addresses, ",");
}

}  // namespace weir

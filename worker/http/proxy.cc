#include "worker/http/proxy.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/strings/strip.h"
#include "common/config.h"

namespace weir {
namespace {

std::vector<Address> Resolve(const std::string& host) {
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, nullptr, &found) != 0) return {};
  std::vector<Address> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    addresses.push_back(AddressOf(*each->ai_addr));
  }
  freeaddrinfo(found);
  return addresses;
}

// A lookup can't be interrupted, so one that is no longer wanted is left to end by itself.
std::optional<std::vector<Address>> ResolveUntil(const std::stop_token& stop, std::string host) {
  struct Lookup {
    std::mutex mutex;
    std::condition_variable_any done;
    std::optional<std::vector<Address>> addresses;
  };
  const auto lookup = std::make_shared<Lookup>();
  std::thread([lookup, host = std::move(host)] {
    std::vector<Address> addresses = Resolve(host);
    const std::lock_guard lock(lookup->mutex);
    lookup->addresses = std::move(addresses);
    lookup->done.notify_one();
  }).detach();
  std::unique_lock lock(lookup->mutex);
  lookup->done.wait(lock, stop, [&] { return lookup->addresses.has_value(); });
  return lookup->addresses;
}

}  // namespace

absl::Status CheckBehindProxy(const Origin& origin, const std::vector<Network>& allowed,
                              const std::stop_token& stop) {
  constexpr std::array kVariables = {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy",
                                     "ALL_PROXY"};
  if (std::ranges::none_of(kVariables,
                           [](const char* name) { return ProcessEnvironment(name).has_value(); })) {
    return absl::OkStatus();
  }
  const std::string host(
      absl::StripSuffix(absl::StripSuffix(absl::StripPrefix(origin.host, "["), "]"), "."));
  const auto addresses = ResolveUntil(stop, host.ends_with(".localhost") ? "localhost" : host);
  if (!addresses) return absl::UnavailableError("stopped while resolving " + host);
  for (const Address& address : *addresses) {
    if (!IsAllowed(address, allowed)) return NotAllowed(origin.host, address);
  }
  return absl::OkStatus();
}

}  // namespace weir

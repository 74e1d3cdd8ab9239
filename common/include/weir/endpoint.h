#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"

namespace weir {

// Paths of PEM files. They may be replaced while in use, and new connections then take the new
// ones.
struct TlsFiles {
  // This side's certificate chain, and its private key.
  std::string cert;
  std::string key;
  // The authorities that the other side's certificate must come from.
  std::string ca;
};

// How to reach a coordinator. Whatever is not set comes from the environment.
struct Endpoint {
  Endpoint();
  // NOLINTBEGIN(google-explicit-constructor): an address alone is the usual way to name one.
  Endpoint(std::string host_and_port) : Endpoint() { address = std::move(host_and_port); }
  Endpoint(const char* host_and_port) : Endpoint(std::string(host_and_port)) {}
  // NOLINTEND(google-explicit-constructor)

  // WEIR_ADDRESS, or 127.0.0.1:7430. For a cluster it may be several, with commas: calls then go on
  // through a change of leader.
  std::string address;
  // WEIR_API_KEY.
  std::string api_key;
  // WEIR_TLS_CA turns TLS on. WEIR_TLS_CERT and WEIR_TLS_KEY are for mutual TLS.
  TlsFiles tls;
};

// Says if its key or its files cannot be used. Clients and workers do this themselves.
absl::Status CheckEndpoint(const Endpoint& endpoint);

}  // namespace weir

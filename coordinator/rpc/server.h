#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/net/listen.h"
#include "coordinator/api/api.h"
#include "weir/endpoint.h"

namespace weir::rpc {

// Serves the API over gRPC, with health checking and reflection.
class Server {
 public:
  // With a `tls.ca`, callers need certificates. With no address, it serves what it is given.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const std::optional<ListenAddress>& listen,
                                                       const TlsFiles& tls, api::Api& api);
  // Gives calls that have been ended a moment to say so, and cancels the rest.
  ~Server();

  // Takes a connection's file descriptor.
  void Accept(int fd);

  // With the port that it really has.
  const std::string& address() const { return address_; }

 private:
  class Service;
  Server() = default;

  std::unique_ptr<Service> service_;
  std::string address_;
};

}  // namespace weir::rpc

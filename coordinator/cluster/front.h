#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/net/listen.h"

namespace weir::cluster {

// A replica's gRPC port. The leader serves each connection itself. A standby passes its bytes on to
// the leader, so that any client can use any replica, and TLS goes from end to end. Thread-safe.
class Front {
 public:
  // Takes a connection's file descriptor.
  using Server = std::function<void(int)>;

  static absl::StatusOr<std::unique_ptr<Front>> Listen(const ListenAddress& address);
  ~Front();

  uint32_t port() const { return port_; }

  // Each of these drops the connections that are being passed on.
  void Serve(Server server) { Route(std::move(server), std::nullopt); }
  void Forward(const ListenAddress& leader) { Route(nullptr, leader); }
  // New connections wait a few seconds for one of those.
  void Hold() { Route(nullptr, std::nullopt); }
  // New connections are refused.
  void Close();

 private:
  struct Side {
    Fd socket;
    int other = -1;
    std::string unwritten;  // For this side.
    Time held_until = kNever;
  };

  Front() = default;
  void Route(Server server, std::optional<ListenAddress> leader);
  void Run(const std::stop_token& stop);
  void Accept();
  void Place(int fd);
  void Watch(int fd, int operation);
  bool Move(int fd, uint32_t events);
  void Drop(int fd);

  uint32_t port_ = 0;
  Fd poller_;
  std::mutex mutex_;
  Fd listener_;
  Server server_;
  std::optional<ListenAddress> leader_;
  std::map<int, Side> sides_;
  std::jthread thread_;
};

}  // namespace weir::cluster

#pragma once

#include <atomic>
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
#include "coordinator/cluster/peer_codec.h"

namespace weir::cluster {

// A replica's gRPC port. The leader serves each connection itself. A standby passes its bytes on to
// the leader, so that any client can use any replica, and TLS goes from end to end. Thread-safe.
class Front {
 public:
  // Takes a connection's file descriptor.
  using Server = std::function<void(int)>;

  static absl::StatusOr<std::unique_ptr<Front>> Listen(const ListenAddress& address,
                                                       const PeerCodec& codec);
  ~Front();

  // Begins to accept connections. It answers other replicas' questions itself, wherever the rest
  // go. `trouble` is why there is no leader. Neither may block.
  void Open(std::function<store::Answer()> answer, std::function<absl::Status()> trouble);

  uint32_t port() const { return port_; }

  // Each of these drops the connections that are being passed on.
  void Serve(Server server) { Route(std::move(server), std::nullopt); }
  void Forward(const ListenAddress& leader) { Route(nullptr, leader); }
  // New connections wait a few seconds for one of those.
  void Hold() { Route(nullptr, std::nullopt); }
  // New connections are refused.
  void Close();

  // Whether to tell the leader whom each connection is from, which an older one can't read.
  void SetNamesCallers(bool names) { names_callers_ = names; }
  // The IP address that a standby has named for the connection from `peer`, which is IP:PORT.
  std::optional<std::string> CallerBehind(const std::string& peer) const;

 private:
  struct Side {
    Fd socket;
    int other = -1;
    std::string unwritten;  // For this side.
    Time held_until = kNever;
    bool greeted = true;  // Its first bytes have been looked at.
    std::string peer;
    std::string caller;  // If the peer is a standby.
  };

  explicit Front(const PeerCodec& codec) : codec_(codec) {}
  void Route(Server server, std::optional<ListenAddress> leader);
  void Run(const std::stop_token& stop);
  void Accept();
  bool Greet(int fd);
  void Place(int fd);
  void Watch(int fd, int operation);
  bool Move(int fd, uint32_t events);
  void Drop(int fd);

  const PeerCodec& codec_;
  std::function<store::Answer()> answer_;
  std::function<absl::Status()> trouble_;
  std::atomic<bool> names_callers_ = false;
  uint32_t port_ = 0;
  Fd poller_;
  std::mutex mutex_;
  Fd listener_;
  Server server_;
  std::optional<ListenAddress> leader_;
  std::map<int, Side> sides_;
  mutable std::mutex callers_mutex_;
  // By peer. The next connection from a peer replaces its entry, so the standbys' ports bound it.
  std::map<std::string, std::string> callers_;
  std::jthread thread_;
};

}  // namespace weir::cluster

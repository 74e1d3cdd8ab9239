#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/net/listen.h"
#include "coordinator/cluster/peer_codec.h"

namespace weir::cluster {

// Asks other replicas how they are, without etcd. Their Fronts answer. Thread-safe.
class Peers {
 public:
  explicit Peers(const PeerCodec& codec)
      : codec_(codec), thread_(std::bind_front(&Peers::Resolve, this)) {}

  // Has their names looked up from now on, on a thread of its own, so that Ask never waits for DNS.
  void Know(const std::vector<std::string>& addresses);
  // Asks them all at once, and returns the answers that come within a moment.
  std::vector<store::Answer> Ask(const std::vector<std::string>& addresses);

 private:
  void Resolve(const std::stop_token& stop);

  const PeerCodec& codec_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_new_ = false;
  std::map<std::string, std::optional<ListenAddress>> known_;
  std::jthread thread_;
};

// Whether a replica that has this secret and goes by this address answers there. It waits for DNS.
bool IsRunningAt(const std::string& address, const std::string& secret);

}  // namespace weir::cluster

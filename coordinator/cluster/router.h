#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "coordinator/cluster/entries.h"
#include "coordinator/cluster/front.h"

namespace weir::cluster {

// Decides where a replica's connections go: to itself, to the leader, or nowhere yet. One thread
// steers it, and any may call the const methods and Close.
class Router {
 public:
  Router(std::unique_ptr<Front> front, std::string address)
      : address_(std::move(address)), front_(std::move(front)) {}

  // As the Front's. `etcd_error` is told to those who ask why there is no leader, if it is one.
  void Open(std::function<store::Answer()> answer, std::function<absl::Status()> etcd_error);
  void Serve(Front::Server server);
  void Follow(const Position& head);
  // Connections wait for a leader. A `cause` is logged, unless that would repeat the last.
  void Hold(const absl::Status& cause = absl::OkStatus());
  void Close() { front_->Close(); }
  std::optional<std::string> CallerBehind(const std::string& peer) const {
    return front_->CallerBehind(peer);
  }

  // The address that serves its calls, or why none does.
  absl::StatusOr<std::string> leader() const;

 private:
  void SetLeader(absl::StatusOr<std::string> leader);

  const std::string address_;
  uint64_t followed_term_ = 0;
  absl::Status warned_;
  Time warned_at_;
  mutable std::mutex mutex_;
  absl::StatusOr<std::string> leader_ = absl::UnavailableError("it has just started");
  const std::unique_ptr<Front> front_;  // Last, as its thread reads the rest.
};

}  // namespace weir::cluster

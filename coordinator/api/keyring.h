#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "coordinator/api/keys.h"

namespace weir::api {

// The keys in force, which outlast any one term of a cluster. Thread-safe.
class Keyring {
 public:
  // With no keys, every caller is an admin.
  void Set(Keys keys);
  // The admin key that a cluster's replicas use with each other.
  void SetPeerKey(const std::string& key);
  bool HasKeys() const { return !keys()->empty(); }

  // What the key may do, if it has one of the roles in `enough`.
  absl::StatusOr<Access> Authorize(std::string_view key, Roles enough) const;
  // For a stream, again and again, so that removing or changing its key ends it.
  absl::Status Reauthorize(std::string_view key, Roles enough, const Access& first) const;

 private:
  std::shared_ptr<const Keys> keys() const;

  mutable std::mutex mutex_;
  std::shared_ptr<const Keys> keys_ = std::make_shared<Keys>();
  Keys peer_;
};

}  // namespace weir::api

#pragma once

#include <memory>
#include <mutex>
#include <string_view>

#include "absl/status/statusor.h"
#include "coordinator/api/methods.h"
#include "coordinator/loop/inbox.h"
#include "coordinator/loop/outbox.h"

namespace weir::api {

// The way into the coordinator, for gRPC and HTTP alike. Thread-safe.
class Api {
 public:
  explicit Api(Store& its_store) : store(its_store), vitals(its_store) {}

  // With no keys, every caller is an admin.
  void SetKeys(Keys keys);
  bool HasKeys() const { return !keys()->empty(); }
  // What the key may do, if it has one of the roles in `enough`.
  absl::StatusOr<Access> Authorize(std::string_view key, Roles enough) const;
  // For a stream, again and again, so that removing or changing its key ends it.
  absl::Status Reauthorize(std::string_view key, Roles enough, const Access& first) const;

  // Passes a call to the core, which answers `id`. Returns the answer if it needs no core, or else
  // null.
  absl::StatusOr<core::Response> Offer(const Method& method, const Call& call, core::CallId id);
  // Has `recipient`, which the outbox knows as `id`, answered now or later.
  void Start(const Method& method, const Call& call, core::CallId id, loop::Recipient& recipient);
  // The same, waiting for the answer until the call's deadline.
  absl::StatusOr<core::Response> Ask(const Method& method, const Call& call);

  Store& store;
  Vitals vitals;
  loop::Inbox inbox;
  loop::Outbox outbox;

 private:
  std::shared_ptr<const Keys> keys() const;

  mutable std::mutex mutex_;
  std::shared_ptr<const Keys> keys_ = std::make_shared<Keys>();
};

}  // namespace weir::api

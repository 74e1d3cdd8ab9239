#pragma once

#include <chrono>
#include <stop_token>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/status.h"
#include "coordinator/api/keyring.h"
#include "coordinator/api/methods.h"
#include "coordinator/api/transfers.h"
#include "coordinator/api/vitals.h"
#include "coordinator/blobs/storage.h"
#include "coordinator/loop/inbox.h"
#include "coordinator/loop/outbox.h"

namespace weir::api {

// The way into the coordinator, for gRPC and HTTP alike. Thread-safe.
class Api {
 public:
  Api(Store& its_store, const Keyring& its_keys, cluster::Replica* its_replica)
      : store(its_store),
        keys(its_keys),
        replica(its_replica),
        vitals(its_store, its_replica),
        storage(its_store.folder()) {}

  // Passes a call to the core, which answers `id`. Returns the answer if it needs no core, or else
  // null.
  absl::StatusOr<core::Response> Offer(const Method& method, const Call& call, core::CallId id);
  // Has `recipient`, which the outbox knows as `id`, answered now or later.
  void Start(const Method& method, const Call& call, core::CallId id, loop::Recipient& recipient);
  // The same, waiting for the answer until the call's deadline.
  absl::StatusOr<core::Response> Ask(const Method& method, const Call& call);
  // The same for a handler that no method leads to, with no deadline.
  template <typename Response>
  absl::StatusOr<Response> AskCore(core::Call call, core::Caller caller) {
    const auto offer = [&](core::CallId id) {
      return Offer({{id, std::move(call), std::move(caller)}});
    };
    WEIR_ASSIGN_OR_RETURN(const core::Response response, Ask(offer, Call().deadline));
    return static_cast<const Response&>(*response);
  }
  // Admin.Purge. It may take minutes.
  absl::StatusOr<core::Response> Purge(const Call& call);

  // Ends what would hold up the end of the term, and closes the inbox.
  void Stop();
  std::stop_token stop_token() const { return stop_.get_token(); }

  Store& store;
  const Keyring& keys;
  cluster::Replica* const replica;  // Null for a lone coordinator.
  Vitals vitals;
  loop::Inbox inbox;
  loop::Outbox outbox;
  blobs::Storage storage;
  Transfers transfers{*this};

 private:
  absl::StatusOr<core::Response> Offer(Pending pending);
  absl::StatusOr<core::Response> Ask(
      absl::FunctionRef<absl::StatusOr<core::Response>(core::CallId)> offer,
      std::chrono::system_clock::time_point deadline);

  std::stop_source stop_;
};

}  // namespace weir::api

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "coordinator/core/state/commands.h"

namespace weir::loop {

// An open call or stream. It must not block, and must ignore what comes after its end.
class Recipient {
 public:
  virtual ~Recipient() = default;

  // For a call, or again and again for a Watch.
  virtual void Respond(core::Response&& /*response*/) {}
  // For a worker's stream.
  virtual void Send(core::Outgoing&& /*response*/) {}
  virtual void Allow(core::AllowLease /*allowed*/) {}
  virtual void Confirm(core::Renewed /*renewed*/) {}
  virtual std::optional<core::Renewed> Unanswered() { return std::nullopt; }
  // For a reader of output.
  virtual void Show(core::OutputPage&& /*page*/) {}
  virtual void End(const absl::Status& status) = 0;
  // No commit can be made for now. A call whose client expects a quick answer ends with this.
  virtual void GiveUp(const absl::Status& /*status*/) {}
  // The coordinator is stopping, and has said all that it will.
  virtual void Dismiss() = 0;
};

// Carries the core's messages to the calls that they are for. Thread-safe.
class Outbox {
 public:
  // Keeps the recipient alive until Remove.
  core::CallId Add(std::shared_ptr<Recipient> recipient);
  void Remove(core::CallId id);

  void Deliver(std::vector<core::Message> messages);
  void DismissAll();
  void GiveUpAll(const absl::Status& status);
  // For the heartbeats that wait for a commit. A leader may Deliver these instead, once it knows
  // that it still led after this returned.
  std::vector<core::Message> AnswersToHeartbeats();

 private:
  using Recipients = absl::flat_hash_map<core::CallId, std::shared_ptr<Recipient>>;

  std::shared_ptr<Recipient> Find(core::CallId id);
  Recipients All();

  std::mutex mutex_;
  Recipients recipients_;
  core::CallId last_id_ = 0;
};

}  // namespace weir::loop

#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "coordinator/loop/inbox.h"

namespace weir::loop {

// What the coordinator says that it can do.
inline constexpr std::array kFeatures = {v1::PIPELINES, v1::TEAMS, v1::APPS, v1::DEPLOYS,
                                         v1::RESOURCES};

// The coordinator's side of one worker's or holder's stream, apart from how it is carried. It
// answers heartbeats and passes chunks to readers itself, so that a stalled disk stops neither. All
// else goes to the core. In a `cluster` a heartbeat waits for a Confirm, so that no lease is
// promised after a takeover. It is not thread-safe.
class Conversation {
 public:
  Conversation(Inbox& inbox, core::CallId id, bool holder, core::Caller caller = {},
               bool cluster = false, std::string public_url = "")
      : inbox_(inbox),
        id_(id),
        holder_(holder),
        caller_(std::move(caller)),
        cluster_(cluster),
        public_url_(std::move(public_url)) {}

  // From the worker. Only a holder has a `permit`.
  void Receive(v1::WorkRequest request, std::optional<v1::PermitSpec> permit = {});

  // From the core.
  void Allow(core::AllowLease allowed);
  // It ignores any but the heartbeat that is `unanswered`.
  void Confirm(core::Renewed renewed);
  void Respond(core::Outgoing response);

  // From either side. Only the first counts, and an error drops what has not been sent.
  void End(const absl::Status& status);

  // The next message for the worker. Once there is none, a stream with an ending is over.
  std::optional<core::Outgoing> TakeResponse();
  const std::optional<absl::Status>& ending() const { return ending_; }
  const std::optional<core::Renewed>& unanswered() const { return unanswered_; }

 private:
  void TakeOutput(v1::WorkRequest& request);
  // Returns false if the inbox is closed.
  bool PushAcks(google::protobuf::RepeatedPtrField<v1::Ack>& acks);
  void SendLease(Duration length);

  Inbox& inbox_;
  const core::CallId id_;
  const bool holder_;
  const core::Caller caller_;
  const bool cluster_;
  const std::string public_url_;
  const std::shared_ptr<core::Feeds> feeds_ = inbox_.NewFeeds();

  bool greeted_ = false;
  bool draining_ = false;
  size_t unconfirmed_ = 0;

  Duration length_{};  // What the core allows this stream to promise.
  uint64_t lease_number_ = 0;
  Duration sent_length_{};
  Duration heard_length_{};
  std::optional<int64_t> sent_at_;
  std::optional<core::Renewed> unanswered_;

  std::deque<core::Outgoing> queue_;
  size_t unsent_bytes_ = 0;
  std::optional<absl::Status> ending_;
};

}  // namespace weir::loop

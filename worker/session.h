#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/clock.h"
#include "weir/v1/workers.pb.h"
#include "worker/pending_output.h"

namespace weir {

// The worker's side of the protocol in workers.proto: what it holds, its lease, and what to send.
// Like the coordinator's core it has no thread or clock of its own. Every call that takes the time
// first acts on any deadline that has passed.
class Session {
 public:
  // What the owner must do after a call.
  struct Orders {
    std::vector<uint64_t> stop;
    bool lapsed = false;  // The stops are because no renewal came in time.
  };

  explicit Session(v1::Hello hello) : hello_(std::move(hello)) { hello_.set_names_jobs(true); }

  // Starts a stream, and returns its first message. Nothing more may be received from older ones.
  v1::WorkRequest Open(Time now);
  // Returns those of its grants that the owner must start, before it takes the orders.
  std::vector<const v1::Grant*> Receive(const v1::WorkResponse& response, Time now);
  // The next message for the stream, if there is one.
  std::optional<v1::WorkRequest> TakeRequest(Time now);
  bool HasRequest(Time now) const;
  // When to give up on the stream, because the coordinator has said nothing for too long.
  Time SilentAt() const;

  // Adds to a running grant's log, which goes out with others in a moment, or with its Ack.
  void Report(uint64_t token, const v1::JobLog& more, Time now);
  // Adds to a running grant's output, all of which goes out before its Ack. A grant that has been
  // stopped sends no more.
  void Emit(uint64_t token, v1::Chunk chunk);
  // Before a checkpoint. Returns how many chunks the grant has emitted, to wait for.
  uint32_t FlushOutput(uint64_t token) { return output_.Flush(token); }
  bool IsOutputStored(uint64_t token, uint32_t count) const {
    return output_.IsStored(token, count);
  }
  // For a worker whose Hello has `loaded`: all that it now holds, and any loads that are new.
  void ReportLoaded(const v1::Loaded& loaded);
  // A running grant's resources are ready. On such a worker, its timeout waits for this.
  void StartTimeout(uint64_t token, Time now) { StartTimeout(running_.at(token), now); }
  // The work of a started grant has ended. Returns the ending that will be reported.
  v1::Attempt::Ending Finish(v1::Ack&& ack, Time now);
  void Drain() { draining_ = true; }
  void StopAll(v1::Attempt::Ending reason);

  void Advance(Time now);
  // When Advance may next have something to do.
  Time NextDeadline() const;
  // When there will next be a request, if nothing else happens.
  Time SendAt() const { return std::min(heartbeat_at_, report_at_); }
  Orders TakeOrders() { return std::exchange(orders_, {}); }

  // By when any work that is still running must be killed.
  Time KillAt() const { return lease_start_ + lease_length_ * 9 / 10; }
  const std::string& instance() const { return hello_.instance(); }
  const std::string& public_url() const { return public_url_; }
  size_t running() const { return running_.size(); }
  // Whether a new stream would begin by sending much.
  bool HasMuchToResend() const;
  size_t unconfirmed() const { return unconfirmed_.size(); }

 private:
  struct Running {
    uint64_t job_id = 0;
    std::optional<Duration> timeout;
    Time timeout_at = kNever;
    std::optional<v1::Attempt::Ending> stopped;
  };

  struct Ended {
    v1::Ack ack;
    uint64_t job_id = 0;
  };

  // Counted from when the heartbeat was sent, so this always comes before the coordinator's expiry.
  Time StopAt() const { return lease_start_ + lease_length_ * 8 / 10; }
  void StartTimeout(Running& work, Time now);
  void Stop(uint64_t token, v1::Attempt::Ending reason);
  std::vector<uint64_t> RunningTokens() const;
  // The position of the next Ack that has no output to wait for, or else the number of Acks.
  size_t NextAck(size_t from) const;

  v1::Hello hello_;
  Orders orders_;
  bool draining_ = false;

  absl::flat_hash_map<uint64_t, Running> running_;
  Time next_timeout_ = kNever;  // No work times out sooner.
  std::map<uint64_t, v1::JobLog> unreported_;
  Time report_at_ = kNever;
  std::deque<Ended> unconfirmed_;  // In the order of sending.
  PendingOutput output_;
  std::string public_url_;

  Time lease_start_;
  Duration lease_length_{};
  bool lapsed_ = true;

  // For the current stream.
  size_t sent_ = 0;  // Of the unconfirmed.
  bool said_draining_ = false;
  bool loaded_changed_ = false;
  uint64_t lease_number_ = 0;
  Time heartbeat_at_ = kNever;
  Time asked_at_ = kNever;  // When it last sent something that is still unanswered.
};

}  // namespace weir

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>

#include "weir/v1/workers.pb.h"

namespace weir {

// The chunks that a worker's grants have emitted, and that the coordinator has not yet stored.
class PendingOutput {
 public:
  void Add(uint64_t token, v1::Chunk chunk);
  // Asks for all of the grant's chunks to be stored without delay. Returns how many it has emitted.
  uint32_t Flush(uint64_t token);
  // Drops the grant's unsent chunks, and sends none again. Those never count as stored.
  void Abandon(uint64_t token);

  // The coordinator has stored the grant's first `count` chunks, or has confirmed its Ack.
  void OnStored(uint64_t token, uint32_t count);
  void OnConfirmed(uint64_t token);
  // Everything is to be sent again.
  void OnNewStream();

  bool CanSend() const;
  // Adds what fits in one small request, so that heartbeats and Acks get between those. Grants take
  // turns.
  void AddTo(v1::WorkRequest& request);

  bool HasUnsent(uint64_t token) const;
  bool IsStored(uint64_t token, uint32_t count) const;
  size_t bytes() const { return bytes_; }

 private:
  struct Queue {
    bool HasUnsent() const { return sent < chunks.size(); }

    std::deque<v1::Chunk> chunks;
    uint32_t emitted = 0;
    uint32_t stored = 0;    // How many came before `chunks`.
    uint32_t sent = 0;      // Of `chunks`, on this stream.
    uint32_t flush_at = 0;  // A checkpoint waits for this many to be stored.
    bool abandoned = false;
  };

  void DropUnsent(uint64_t token, Queue& queue);

  std::map<uint64_t, Queue> queues_;
  std::deque<uint64_t> turns_;  // The tokens that have unsent chunks.
  size_t bytes_ = 0;
  size_t in_flight_bytes_ = 0;
  bool flush_ = false;
};

}  // namespace weir

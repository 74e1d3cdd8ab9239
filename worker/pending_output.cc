#include "worker/pending_output.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"

namespace weir {
namespace {

constexpr size_t kOutputRequestBytes = 64 * kKiB;

size_t ChargedSize(const v1::Chunk& chunk) { return chunk.data().size() + kChunkOverheadBytes; }

}  // namespace

void PendingOutput::Add(uint64_t token, v1::Chunk chunk) {
  Queue& queue = queues_[token];
  if (!queue.HasUnsent()) turns_.push_back(token);
  ++queue.emitted;
  bytes_ += ChargedSize(chunk);
  queue.chunks.push_back(std::move(chunk));
}

uint32_t PendingOutput::Flush(uint64_t token) {
  const auto found = queues_.find(token);
  if (found == queues_.end()) return 0;
  Queue& queue = found->second;
  // Otherwise it asks along with the last chunk.
  if (!queue.HasUnsent() && !queue.chunks.empty()) flush_ = true;
  return queue.flush_at = queue.emitted;
}

void PendingOutput::DropUnsent(uint64_t token, Queue& queue) {
  if (queue.HasUnsent()) std::erase(turns_, token);
  for (; queue.HasUnsent(); queue.chunks.pop_back()) bytes_ -= ChargedSize(queue.chunks.back());
}

void PendingOutput::Abandon(uint64_t token) {
  const auto found = queues_.find(token);
  if (found == queues_.end()) return;
  found->second.abandoned = true;
  DropUnsent(token, found->second);
}

void PendingOutput::OnStored(uint64_t token, uint32_t count) {
  const auto found = queues_.find(token);
  if (found == queues_.end()) return;
  Queue& queue = found->second;
  // On a new stream, it may cover chunks that have not been sent again yet.
  const bool had_turn = queue.HasUnsent();
  for (; queue.stored < count && !queue.chunks.empty(); ++queue.stored, queue.chunks.pop_front()) {
    const size_t size = ChargedSize(queue.chunks.front());
    bytes_ -= size;
    if (queue.sent == 0) continue;
    --queue.sent;
    in_flight_bytes_ -= size;
  }
  if (had_turn && !queue.HasUnsent()) std::erase(turns_, token);
}

void PendingOutput::OnConfirmed(uint64_t token) {
  OnStored(token, UINT32_MAX);
  queues_.erase(token);
}

void PendingOutput::OnNewStream() {
  turns_.clear();
  in_flight_bytes_ = 0;
  flush_ = false;
  for (auto& [token, queue] : queues_) {
    queue.sent = 0;
    if (queue.abandoned) DropUnsent(token, queue);
    if (queue.HasUnsent()) turns_.push_back(token);
  }
}

bool PendingOutput::CanSend() const {
  return flush_ || (!turns_.empty() && in_flight_bytes_ < kOutputWindowBytes);
}

void PendingOutput::AddTo(v1::WorkRequest& request) {
  const size_t until = std::min(in_flight_bytes_ + kOutputRequestBytes, kOutputWindowBytes);
  while (!turns_.empty() && in_flight_bytes_ < until) {
    const uint64_t token = turns_.front();
    turns_.pop_front();
    Queue& queue = queues_.at(token);
    v1::Emitted& emitted = *request.add_output();
    emitted.set_token(token);
    emitted.set_first(queue.stored + queue.sent);
    while (queue.HasUnsent() && in_flight_bytes_ < until) {
      in_flight_bytes_ += ChargedSize(*emitted.add_chunks() = queue.chunks[queue.sent++]);
      flush_ |= queue.stored + queue.sent == queue.flush_at;
    }
    if (queue.HasUnsent()) turns_.push_back(token);
    flush_ |= in_flight_bytes_ >= kOutputWindowBytes;
  }
  request.set_flush_output(std::exchange(flush_, false));
}

bool PendingOutput::HasUnsent(uint64_t token) const {
  const auto found = queues_.find(token);
  return found != queues_.end() && found->second.HasUnsent();
}

bool PendingOutput::IsStored(uint64_t token, uint32_t count) const {
  const auto found = queues_.find(token);
  return found == queues_.end() || found->second.stored >= count;
}

}  // namespace weir

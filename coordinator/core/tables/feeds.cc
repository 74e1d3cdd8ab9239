#include "coordinator/core/tables/feeds.h"

#include <algorithm>
#include <iterator>

#include "common/limits.h"
#include "common/status.h"

namespace weir::core {
namespace {

// A worker may pass its window by a chunk, and forgets those of a grant that has been stopped.
constexpr size_t kMaxUnstoredOfStream = 2 * kOutputWindowBytes;
constexpr size_t kKeptForReadersBytes = 16 * kKiB;

size_t MemoryOfChunk(const v1::Chunk& chunk) { return chunk.data().size() + 96; }

}  // namespace

Feeds::Urgency Feeds::Add(v1::WorkRequest& request) {
  Listeners woken;
  std::unique_lock lock(mutex_);
  used_ = true;
  bool urgent = request.flush_output();
  for (v1::Emitted& emitted : *request.mutable_output()) {
    if (emitted.token() == 0 || emitted.chunks().empty()) continue;
    if (feeds_.size() >= kMaxHeldTokens) overflowed_ = true;
    if (overflowed_) break;
    const auto [place, is_new] = feeds_.try_emplace(emitted.token());
    Feed& feed = place->second;
    if (is_new) feed.first = feed.taken = emitted.first();
    feed.changed = true;
    feed.sent = std::max(feed.sent, uint64_t{emitted.first()} + emitted.chunks_size());
    if (feed.sealed) continue;
    ExpectNext(feed, emitted.first());
    for (uint64_t i = feed.end() - emitted.first();
         feed.refusal.ok() && std::cmp_less(i, emitted.chunks_size()); ++i) {
      overflowed_ = unstored_bytes_ > kMaxUnstoredOfStream || memory_->used > memory_->limit;
      if (overflowed_) break;
      Append(feed, std::move(*emitted.mutable_chunks(static_cast<int>(i))));
    }
    urgent |= !feed.refusal.ok();
    std::ranges::move(feed.listeners, std::back_inserter(woken));
    feed.listeners.clear();
  }
  // Before the worker's window is full, so that it need not wait.
  urgent |= overflowed_ || unstored_bytes_ >= kOutputWindowBytes / 2 ||
            memory_->used >= memory_->limit / 2;
  const bool asked = asked_now_ || std::exchange(urgent ? asked_now_ : asked_soon_, true);
  lock.unlock();
  Wake(woken);
  if (asked) return Urgency::kNone;
  return urgent ? Urgency::kNow : Urgency::kSoon;
}

void Feeds::ExpectNext(Feed& feed, uint64_t first) {
  if (first <= feed.end()) return;
  feed.refusal.Update(Error(Code::kDataLoss, "output.first: is {}, but only {} chunks have come",
                            first, feed.end()));
}

void Feeds::Append(Feed& feed, v1::Chunk chunk) {
  const size_t size = SizeOfChunk(chunk);
  if (chunk.data().size() > kMaxChunkBytes) {
    feed.refusal = Invalid("output: a chunk of {} bytes is over the limit of {}",
                           chunk.data().size(), kMaxChunkBytes);
    return;
  }
  if (size > feed.room.value_or(size)) {
    feed.refusal = Invalid("output: the job's is over the limit of {} bytes", kMaxOutputBytes);
    return;
  }
  if (feed.room) *feed.room -= size;
  unstored_bytes_ += size;
  unstored_memory_ += MemoryOfChunk(chunk);
  memory_->used += MemoryOfChunk(chunk);
  // Without any unknown fields, which nothing would count.
  v1::Chunk& added = feed.chunks.emplace_back();
  added.set_data(std::move(*chunk.mutable_data()));
  added.set_kind(chunk.kind());
}

void Feeds::Uncount(const v1::Chunk& chunk) {
  unstored_bytes_ -= SizeOfChunk(chunk);
  unstored_memory_ -= MemoryOfChunk(chunk);
  memory_->used -= MemoryOfChunk(chunk);
}

void Feeds::Wake(const Listeners& listeners) {
  for (const std::weak_ptr<Listener>& each : listeners) {
    if (const std::shared_ptr<Listener> listener = each.lock()) listener->OnFeedChanged();
  }
}

bool Feeds::Has(uint64_t token) {
  if (!used_) return false;
  const std::lock_guard lock(mutex_);
  return feeds_.contains(token);
}

std::vector<uint64_t> Feeds::TakeAllChanged() {
  const std::lock_guard lock(mutex_);
  asked_now_ = false;
  std::vector<uint64_t> tokens;
  for (auto& [token, feed] : feeds_) {
    if (std::exchange(feed.changed, false)) tokens.push_back(token);
  }
  return tokens;
}

std::pair<std::vector<uint64_t>, Feeds::Urgency> Feeds::TakeSomeChanged(size_t most) {
  const std::lock_guard lock(mutex_);
  std::vector<uint64_t> tokens;
  for (auto each = feeds_.lower_bound(next_token_); each != feeds_.end(); ++each) {
    next_token_ = each->first;
    if (tokens.size() == most) return {tokens, Urgency::kNow};
    if (std::exchange(each->second.changed, false)) tokens.push_back(each->first);
  }
  next_token_ = 0;
  asked_soon_ = std::ranges::any_of(feeds_, [](const auto& each) { return each.second.changed; });
  return {tokens, asked_soon_ ? Urgency::kSoon : Urgency::kNone};
}

// What came before is added again, now that it can be checked against what is stored.
void Feeds::Open(uint64_t token, const store::OutputRecord::Mark& end) {
  const std::lock_guard lock(mutex_);
  used_ = true;
  Feed& feed = feeds_[token];
  if (feed.room) return;
  feed.room = kMaxOutputBytes - end.bytes();
  std::deque<v1::Chunk> earlier = std::exchange(feed.chunks, {});
  const absl::Status refusal = std::exchange(feed.refusal, {});
  uint64_t count = std::exchange(feed.first, end.token() == token ? end.count() : 0);
  feed.taken = feed.first;
  ExpectNext(feed, count);
  for (v1::Chunk& chunk : earlier) {
    Uncount(chunk);
    if (count++ == feed.end() && feed.refusal.ok()) Append(feed, std::move(chunk));
  }
  feed.refusal.Update(refusal);
}

v1::Emitted Feeds::TakeRow(uint64_t token) {
  const std::lock_guard lock(mutex_);
  Feed& feed = feeds_.at(token);
  v1::Emitted row;
  row.set_token(token);
  row.set_first(feed.taken);
  if (feed.taken == feed.end()) return row;
  for (size_t bytes = 0; feed.taken < feed.end() && bytes < kOutputRowBytes; ++feed.taken) {
    const v1::Chunk& chunk = *row.add_chunks() = feed.chunks[feed.taken - feed.first];
    bytes += SizeOfChunk(chunk);
    feed.taken_memory += MemoryOfChunk(chunk);
    Uncount(chunk);
  }
  for (; feed.taken_memory > (feed.read ? kKeptForReadersBytes : 0); ++feed.first) {
    feed.taken_memory -= MemoryOfChunk(feed.chunks.front());
    feed.chunks.pop_front();
  }
  return row;
}

absl::Status Feeds::Refusal(uint64_t token) {
  const std::lock_guard lock(mutex_);
  return feeds_.at(token).refusal;
}

void Feeds::Seal(uint64_t token) {
  const std::lock_guard lock(mutex_);
  feeds_.at(token).sealed = true;
}

uint32_t Feeds::Close(uint64_t token) {
  std::unique_lock lock(mutex_);
  const auto closed = feeds_.extract(token);
  if (!closed) return 0;
  const Feed& feed = closed.mapped();
  for (uint64_t i = feed.taken; i < feed.end(); ++i) Uncount(feed.chunks[i - feed.first]);
  lock.unlock();
  Wake(feed.listeners);
  return feed.sent;
}

void Feeds::CloseAll() {
  std::unique_lock lock(mutex_);
  const std::map<uint64_t, Feed> closed = std::exchange(feeds_, {});
  overflowed_ = true;
  unstored_bytes_ = 0;
  memory_->used -= std::exchange(unstored_memory_, 0);
  lock.unlock();
  for (const auto& [token, feed] : closed) Wake(feed.listeners);
}

std::optional<v1::Emitted> Feeds::Read(OutputCursor cursor,
                                       const std::weak_ptr<Listener>& listener) {
  const std::lock_guard lock(mutex_);
  const auto found = feeds_.find(cursor.token);
  // A token that has been closed gets a new feed if more chunks come, but that is never opened.
  if (found == feeds_.end() || !found->second.room || cursor.count < found->second.first)
    return std::nullopt;
  Feed& feed = found->second;
  feed.read = true;
  v1::Emitted emitted;
  emitted.set_token(cursor.token);
  emitted.set_first(cursor.count);
  for (uint64_t i = cursor.count, bytes = 0; i < feed.end() && bytes < kOutputResponseBytes; ++i)
    bytes += SizeOfChunk(*emitted.add_chunks() = feed.chunks[i - feed.first]);
  if (!emitted.chunks().empty()) return emitted;
  if (feed.listeners.size() == feed.listeners.capacity())
    std::erase_if(feed.listeners, [](const auto& each) { return each.expired(); });
  feed.listeners.push_back(listener);
  return emitted;
}

}  // namespace weir::core

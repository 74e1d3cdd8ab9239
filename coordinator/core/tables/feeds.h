#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "coordinator/core/tables/outputs.h"
#include "weir/v1/workers.pb.h"

namespace weir::core {

// The chunks that have come on one worker's stream and are not yet stored: a *feed* for each token.
//
// The stream adds to them, and readers take from them, without waiting for the core or its disk. So
// this is the one part of the core that is thread-safe. The core still decides: it opens a feed
// before it tells a reader of it, and closes it when the attempt or the stream ends.
class Feeds {
 public:
  // What the Feeds of all streams may take together.
  struct Memory {
    const size_t limit;
    std::atomic<size_t> used = 0;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    // The feed has grown or closed. No lock of the Feeds is held.
    virtual void OnFeedChanged() = 0;
  };

  enum class Urgency : uint8_t { kNone, kSoon, kNow };

  explicit Feeds(std::shared_ptr<Memory> memory) : memory_(std::move(memory)) {}
  ~Feeds() { memory_->used -= unstored_memory_; }

  // For the stream. Takes the request's chunks, and says how soon the core is to store them, unless
  // it has been asked already.
  Urgency Add(v1::WorkRequest& request);
  // There was no room for a chunk, so it takes no more. Only a new stream brings them again.
  bool overflowed() const { return overflowed_; }

  // For the core. It takes no lock if the stream has had no chunk and no reader.
  bool Has(uint64_t token);
  // These give the tokens that have sent anything since they were last given. The first answers
  // kNow. The second answers kSoon: it goes through the feeds a few at a time, and says when to
  // call it again.
  std::vector<uint64_t> TakeAllChanged();
  std::pair<std::vector<uint64_t>, Urgency> TakeSomeChanged(size_t most);
  // The grant is running, and `end` is that of its job's stored output. Only the first call counts.
  void Open(uint64_t token, const store::OutputRecord::Mark& end);
  // The next row to store, of an open feed. It has no chunks if none is left.
  v1::Emitted TakeRow(uint64_t token);
  // Why an open feed has refused a chunk, and all after it.
  absl::Status Refusal(uint64_t token);
  // It ignores any further chunks, so that none is shown after the last row has been taken.
  void Seal(uint64_t token);
  // Returns how many chunks the worker has sent.
  uint32_t Close(uint64_t token);
  // It then takes no more.
  void CloseAll();

  // For readers: some of the chunks after the cursor. If there are none yet, it will tell the
  // listener, once. Returns nothing if they are no longer here.
  std::optional<v1::Emitted> Read(OutputCursor cursor, const std::weak_ptr<Listener>& listener);

 private:
  using Listeners = std::vector<std::weak_ptr<Listener>>;

  struct Feed {
    uint64_t end() const { return first + chunks.size(); }

    std::deque<v1::Chunk> chunks;
    // Counts of the grant's chunks. A few that have been taken stay, for readers that are just
    // behind.
    uint64_t first = 0;
    uint64_t taken = 0;
    uint64_t sent = 0;
    size_t taken_memory = 0;
    std::optional<uint64_t> room;  // What the job may still emit, once it is open.
    absl::Status refusal;
    bool changed = false;
    bool sealed = false;
    bool read = false;
    Listeners listeners;
  };

  static void ExpectNext(Feed& feed, uint64_t first);
  void Append(Feed& feed, v1::Chunk chunk);
  void Uncount(const v1::Chunk& chunk);
  static void Wake(const Listeners& listeners);

  const std::shared_ptr<Memory> memory_;
  std::atomic<bool> used_ = false;
  std::atomic<bool> overflowed_ = false;

  std::mutex mutex_;
  std::map<uint64_t, Feed> feeds_;
  size_t unstored_bytes_ = 0;  // As the worker's window counts them.
  size_t unstored_memory_ = 0;
  bool asked_now_ = false;
  bool asked_soon_ = false;
  uint64_t next_token_ = 0;  // For TakeSomeChanged.
};

}  // namespace weir::core

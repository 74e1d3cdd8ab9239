#include "coordinator/core/running/store_output.h"

#include <chrono>
#include <optional>
#include <utility>

#include "common/limits.h"
#include "coordinator/core/running/release.h"
#include "coordinator/core/running/worker.h"
#include "coordinator/core/tables/feeds.h"

namespace weir::core {
namespace {

// Readers don't wait for this, and the worker keeps its chunks meanwhile.
constexpr Duration kStoreOutputAfter = std::chrono::milliseconds(500);
// Then a stream's feeds are stored a few at a time, so that no call waits long behind them. That
// happens at multiples of this interval, so that streams share commits.
constexpr size_t kFeedsInSlice = 32;
constexpr Duration kStoreSliceEvery = std::chrono::milliseconds(10);
// In place of a token: the stream has overflowed, and is to be ended.
constexpr uint64_t kOverflow = 0;

// Null unless the grant has a feed.
Feeds* FeedsOf(const Grant& grant) {
  Feeds* feeds = grant.worker()->connection().feeds.get();
  return feeds != nullptr && feeds->Has(grant.token()) ? feeds : nullptr;
}

// For a grant that is not running, or is about to be stopped. Its worker may forget all that it
// sent.
void CloseFeed(Context& c, const Worker& worker, uint64_t token) {
  const Connection& connection = worker.connection();
  if (const uint32_t sent = connection.feeds->Close(token); sent > 0)
    c.out.ToStream(connection.stream).ConfirmStored(token, sent);
}

bool TakeRoomForOutput(Context& c, uint64_t job_id, uint64_t bytes) {
  if (c.free_bytes >= ReserveBytes(c.config->min_free_bytes()) + bytes) {
    c.free_bytes -= bytes;
    return true;
  }
  return c.outputs.RecordOf(job_id).end().bytes() + bytes <= kSmallResultBytes;
}

v1::Ack AckOfRefusal(const absl::Status& why) {
  v1::Ack ack;
  ack.set_error(MessageOf(why));
  if (absl::IsResourceExhausted(why)) {
    ack.set_ending(v1::Attempt::HANDED_BACK);
    ack.set_interrupted(true);
  } else {
    ack.set_no_retry(absl::IsInvalidArgument(why));
    ack.set_ending(ack.no_retry() ? v1::Attempt::REJECTED : v1::Attempt::FAILED);
  }
  return ack;
}

// Returns whether it has come to the last chunk, which is sure only if it does so `wholly`.
absl::StatusOr<bool> StoreRows(Context& c, const Grant& grant, Feeds& feeds, bool wholly) {
  if (grant.jobs().size() != 1) return Invalid("output: a batch or a holder can't emit");
  const uint64_t token = grant.token();
  const Job& job = *c.jobs.Find(grant.FirstJobId());
  feeds.Open(token, c.outputs.RecordOf(job.id()).end());
  for (;;) {
    v1::Emitted row = feeds.TakeRow(token);
    const uint32_t stored = OutputCursor::After(row).count;
    const bool done = row.chunks().empty();
    if (!done) {
      if (!TakeRoomForOutput(c, job.id(), row.ByteSizeLong())) {
        return absl::ResourceExhaustedError("the coordinator's disk had no room for the output");
      }
      job.type().tally.output_chunks += row.chunks_size();
      for (const v1::Chunk& chunk : row.chunks())
        job.type().tally.output_bytes += chunk.data().size();
      c.outputs.Append(job.id(), std::move(row));
      if (wholly || !c.budget.IsSpent()) continue;
    }
    if (stored > 0)
      c.out.ToStream(grant.worker()->connection().stream).ConfirmStored(token, stored);
    if (done) WEIR_RETURN_IF_ERROR(feeds.Refusal(token));
    return done;
  }
}

// Returns false if there is more to store.
bool StoreOrStop(Context& c, Grant& grant, bool wholly) {
  Feeds* feeds = FeedsOf(grant);
  if (feeds == nullptr) return true;
  const absl::StatusOr<bool> done = StoreRows(c, grant, *feeds, wholly);
  if (done.ok()) return *done;
  CloseFeed(c, *grant.worker(), grant.token());
  Stop(c, grant, AckOfRefusal(done.status()));
  return true;
}

void StoreAfter(Context& c, CallId stream, Duration wait) {
  const Time due = c.now() + wait;
  c.outputs.due.emplace(due - due.time_since_epoch() % kStoreSliceEvery, stream);
}

void QueueSlice(Context& c, CallId stream) {
  const Worker* worker = c.workers.OnStream(stream);
  if (worker == nullptr) return;
  const auto [tokens, rest] = worker->connection().feeds->TakeSomeChanged(kFeedsInSlice);
  for (const uint64_t token : tokens) c.outputs.storing.emplace_back(stream, token);
  if (rest != Feeds::Urgency::kNone)
    StoreAfter(c, stream, rest == Feeds::Urgency::kNow ? kStoreSliceEvery : kStoreOutputAfter);
}

void StoreNextFeed(Context& c) {
  const auto [stream, token] = c.outputs.storing.front();
  c.outputs.storing.pop_front();
  Worker* worker = c.workers.OnStream(stream);
  if (worker == nullptr) return;
  if (token == kOverflow) {
    return Refuse(c, *worker,
                  absl::UnavailableError("output came faster than the coordinator could store it"));
  }
  Grant* grant = c.grants.Find(token);
  if (grant != nullptr && grant->IsRunning() && grant->worker() == worker) {
    if (!StoreOrStop(c, *grant, /*wholly=*/false)) c.outputs.storing.emplace_back(stream, token);
  } else {
    CloseFeed(c, *worker, token);
  }
}

}  // namespace

void NoteEmitting(Context& c, CallId from, const Emitting& request) {
  const Worker* worker = c.workers.OnStream(from);
  if (worker == nullptr) return;
  if (!request.urgent) return StoreAfter(c, from, kStoreOutputAfter);
  Feeds& feeds = *worker->connection().feeds;
  for (const uint64_t token : feeds.TakeAllChanged()) c.outputs.storing.emplace_back(from, token);
  if (feeds.overflowed()) c.outputs.storing.emplace_back(from, kOverflow);
}

Time NextOutputToStore(const Context& c) {
  if (!c.outputs.storing.empty()) return c.now();
  return c.outputs.due.empty() ? kNever : c.outputs.due.begin()->first;
}

void StoreOutput(Context& c) {
  auto& due = c.outputs.due;
  while (!due.empty() && due.begin()->first <= c.now() && c.budget.Step())
    QueueSlice(c, due.extract(due.begin()).value().second);
  while (!c.outputs.storing.empty() && c.budget.Step()) StoreNextFeed(c);
}

void StoreOutputOf(Context& c, Grant& grant) { StoreOrStop(c, grant, /*wholly=*/true); }

std::optional<v1::Ack> EndOutputOf(Context& c, const Grant& grant) {
  Feeds* feeds = FeedsOf(grant);
  if (feeds == nullptr) return std::nullopt;
  feeds->Seal(grant.token());
  const absl::Status status = StoreRows(c, grant, *feeds, /*wholly=*/true).status();
  CloseFeed(c, *grant.worker(), grant.token());
  return status.ok() ? std::nullopt : std::optional(AckOfRefusal(status));
}

void EndOutputOf(Context& c, const Worker& worker) {
  if (!worker.connection().feeds) return;
  for (const uint64_t token : c.grants.TokensOf(worker)) {
    const Grant& grant = *c.grants.Find(token);
    Feeds* feeds = grant.IsRunning() ? FeedsOf(grant) : nullptr;
    if (feeds == nullptr) continue;
    if (c.budget.IsSpent()) break;
    StoreRows(c, grant, *feeds, /*wholly=*/false).IgnoreError();
  }
  worker.connection().feeds->CloseAll();
}

}  // namespace weir::core

#include <algorithm>
#include <thread>

#include "common/callback_token.h"
#include "common/canonical_json.h"
#include "common/client/values.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"
#include "weir/worker.h"
#include "worker/engine.h"
#include "worker/grant_values.h"

namespace weir {
namespace {

// A call can't be stopped, so each is short.
constexpr std::chrono::seconds kCallFor{2};
// Small enough that no Ack or Save has too many fields.
constexpr size_t kPartBytes = 256 * kKiB;

absl::Status UntilAnswered(const std::stop_token& stop, const std::function<absl::Status()>& call) {
  while (!stop.stop_requested()) {
    absl::Status status = call();
    if (!absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status) &&
        !absl::IsResourceExhausted(status)) {
      return status;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return absl::CancelledError("the attempt was stopped");
}

// An older coordinator would never store output, and would end a wait for a signal at once. It
// gives no callback key.
absl::Status CheckHasSignalsAndOutput(const v1::Grant& grant, std::string_view what) {
  if (!grant.batch().empty()) return Invalid("a job in a batch can't {}", what);
  if (grant.callback_key().size() == kCallbackKeyBytes) return absl::OkStatus();
  return Error(Code::kUnimplemented, "the coordinator is too old for a job to {}; upgrade it",
               what);
}

absl::Status CheckChunk(const v1::Chunk& chunk) {
  if (chunk.data().size() > kMaxChunkBytes) {
    return Error(Code::kOutOfRange, "a chunk of {} bytes is over the limit of {}",
                 chunk.data().size(), kMaxChunkBytes);
  }
  if (chunk.kind() == v1::Chunk::JSON) return CanonicalJson(chunk.data()).status();
  if (chunk.kind() == v1::Chunk::BYTES || IsUtf8(chunk.data())) return absl::OkStatus();
  return Invalid("text must be UTF-8; emit whole characters, or a chunk of BYTES");
}

// Of a SaveRequest or a wait.
absl::Status UploadCheckpoint(const RunningJob& job, auto& message) {
  if (message.checkpoint().size() <= kMaxCheckpointBytes) return absl::OkStatus();
  const absl::StatusOr<v1::Blob> blob = job.client().Upload(message.checkpoint(), job.transfer());
  WEIR_RETURN_IF_ERROR(At("checkpoint", blob.status()));
  std::string().swap(*message.mutable_checkpoint());
  auto& blobs = *message.mutable_checkpoint_blobs();
  *blobs.Add() = *blob;
  std::rotate(blobs.pointer_begin(), blobs.pointer_end() - 1, blobs.pointer_end());
  return absl::OkStatus();
}

}  // namespace

std::vector<const v1::Grant*> RunningJob::jobs() const {
  if (grant_.batch().empty()) return {&grant_};
  return {grant_.batch().pointer_begin(), grant_.batch().pointer_end()};
}

void RunningJob::Progress(uint64_t done, uint64_t total, std::string_view message) {
  v1::JobLog more;
  more.mutable_progress()->set_done(done);
  more.mutable_progress()->set_total(total);
  more.mutable_progress()->set_message(Shorten(message, kMaxProgressBytes));
  engine_.Report(grant_.token(), more);
}

void RunningJob::Log(std::string_view lines) {
  v1::JobLog more;
  more.set_text(ToUtf8(lines) + (lines.ends_with('\n') ? "" : "\n"));
  engine_.Report(grant_.token(), more);
}

void RunningJob::Used(const std::string& pool, uint32_t weight) {
  const std::lock_guard lock(mutex_);
  used_[pool] = weight;
}

absl::Status RunningJob::Emit(std::string text) {
  v1::Chunk chunk;
  chunk.set_data(std::move(text));
  chunk.set_kind(v1::Chunk::TEXT);
  return Emit(std::move(chunk));
}

absl::Status RunningJob::Emit(v1::Chunk chunk) {
  WEIR_RETURN_IF_ERROR(CheckHasSignalsAndOutput(grant_, "emit output"));
  WEIR_RETURN_IF_ERROR(At("output", CheckChunk(chunk)));
  const uint64_t size = chunk.data().size() + kChunkOverheadBytes;
  const uint64_t earlier = grant_.output_bytes() + emitted_bytes_.fetch_add(size);
  if (earlier + size > kMaxOutputBytes) {
    emitted_bytes_ -= size;
    return Error(Code::kOutOfRange, "output: is over the limit of {} for one job",
                 SizeText(kMaxOutputBytes));
  }
  engine_.Emit(grant_.token(), std::move(chunk));
  return absl::OkStatus();
}

absl::StatusOr<std::string> RunningJob::CallbackUrl(std::string_view name) const {
  WEIR_RETURN_IF_ERROR(CheckHasSignalsAndOutput(grant_, "make a callback URL"));
  WEIR_RETURN_IF_ERROR(At("signal", CheckName(name)));
  const std::string base = engine_.PublicUrl();
  if (base.empty())
    return absl::FailedPreconditionError(
        "the coordinator serves no HTTP, so it takes no callbacks");
  return base + "/callbacks/" + NewCallbackToken(grant_.callback_key(), name);
}

const Client& RunningJob::client() const { return engine_.client(); }

absl::Status RunningJob::Checkpoint(std::string bytes, const std::vector<v1::Blob>& blobs) {
  v1::SaveRequest request;
  request.set_checkpoint(std::move(bytes));
  request.mutable_checkpoint_blobs()->Add(blobs.begin(), blobs.end());
  WEIR_ASSIGN_OR_RETURN(const uint32_t chunks, engine_.StoreOutput(grant_.token(), stop_));
  request.set_keep_output(chunks);
  WEIR_RETURN_IF_ERROR(UploadCheckpoint(*this, request));
  return Save(std::move(request));
}

absl::Status RunningJob::ForEachOutcome(
    const std::function<void(const v1::Outcome&)>& visit) const {
  if (!grant_.batch().empty()) return Invalid("a job in a batch can't read outcomes");
  const v1::Outcomes* page = &grant_.outcomes();
  if (!grant_.has_outcomes() && grant_.job().after().empty()) return absl::OkStatus();
  v1::ListOutcomesRequest request;
  request.set_wait(page->wait());
  const uint32_t size = grant_.has_outcomes() ? page->size() : grant_.job().after_size();
  for (v1::Outcomes next;; page = &next) {
    for (const v1::Outcome& outcome : page->page()) visit(outcome);
    if (page->next_position() >= size || (page == &next && next.page().empty())) break;
    request.set_position(page->next_position());
    WEIR_ASSIGN_OR_RETURN(next, ListOutcomes(request));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Outcomes> RunningJob::ListOutcomes(v1::ListOutcomesRequest request) const {
  request.set_id(grant_.job_id());
  absl::StatusOr<v1::Outcomes> page;
  WEIR_RETURN_IF_ERROR(UntilAnswered(stop_, [&] {
    page = engine_.client().ListOutcomes(request, kConnectTimeout);
    return page.status();
  }));
  if (!engine_.options().references && !request.summary()) {
    WEIR_RETURN_IF_ERROR(DownloadResults(client(), grant_.job_id(), *page, transfer()));
  }
  return page;
}

absl::Status RunningJob::Save(v1::SaveRequest request) {
  const std::lock_guard lock(mutex_);
  request.set_token(grant_.token());
  request.set_number(++saves_);
  return UntilAnswered(stop_, [&] { return engine_.Save(request, kCallFor); });
}

// Leaves the last part for the Ack.
absl::Status RunningJob::Stage(v1::Children& wait) {
  if (!wait.signal().empty())
    WEIR_RETURN_IF_ERROR(CheckHasSignalsAndOutput(grant_, "wait for a signal"));
  if (std::cmp_greater(wait.jobs_size(), kMaxChildren)) {
    return Invalid("children: {} is over the limit of {}", wait.jobs_size(), kMaxChildren);
  }
  for (int i = 0; i < wait.jobs_size(); ++i) {
    // Text that is not UTF-8 would fail the whole stream.
    const absl::Status status = CheckAndUpload(client(), *wait.mutable_jobs(i), transfer());
    if (!status.ok()) return At(fmt::format("child {}", i), status);
  }
  WEIR_RETURN_IF_ERROR(UploadCheckpoint(*this, wait));
  size_t bytes = 0;
  int staged = 0;
  for (int end = 1; end <= wait.jobs_size(); ++end) {
    bytes += wait.jobs(end - 1).ByteSizeLong();
    if (bytes < kPartBytes && std::cmp_less(end - staged, kMaxPartChildren)) continue;
    bytes = 0;
    v1::SaveRequest request;
    for (; staged < end; ++staged) request.add_children()->Swap(wait.mutable_jobs(staged));
    WEIR_RETURN_IF_ERROR(Save(std::move(request)));
  }
  wait.set_staged(wait.staged() + staged);
  wait.mutable_jobs()->DeleteSubrange(0, staged);
  return absl::OkStatus();
}

void RunningJob::StoreResult(v1::Ack& ack) const {
  if (ack.ending() != v1::Attempt::SUCCEEDED) return;
  for (v1::Ack& each : *ack.mutable_batch()) StoreResult(each);
  if (ack.result().size() <= kMaxResultBytes) return;
  const absl::StatusOr<v1::Blob> blob = client().Upload(ack.result(), transfer());
  std::string().swap(*ack.mutable_result());  // The Ack is kept until it is confirmed.
  if (blob.ok()) {
    *ack.mutable_result_blob() = *blob;
  } else {
    ack = AckOfUnstored(At("result", blob.status()));
  }
}

// Makes what the handler returned into what the protocol asks for.
v1::Ack RunningJob::Complete(v1::Ack ack) {
  if (grant_.batch().empty() && !ack.batch().empty()) {
    ack = ack.batch_size() == 1
              ? v1::Ack(std::move(*ack.mutable_batch(0)))
              : Fail(fmt::format("the handler gave {} answers for one job", ack.batch_size()));
  }
  if (ack.ending() == v1::Attempt::WAITING) {
    const absl::Status status = Stage(*ack.mutable_wait());
    if (!status.ok()) ack = AckOfUnstored(status);
  }
  StoreResult(ack);
  for (const auto& [pool, weight] : used_) {
    v1::Use& use = *ack.add_used();
    use.set_pool(pool);
    use.set_weight(weight);
  }
  return ack;
}

}  // namespace weir

#include "common/client/shared_submits.h"

#include <algorithm>
#include <utility>

#include "common/arena.h"
#include "common/client/channel.h"
#include "common/limits.h"

namespace weir {
namespace {

// A stream that has rested may be to a coordinator that has gone, and its failure would not say
// whether the requests were taken.
constexpr std::chrono::milliseconds kLongestRest{100};
constexpr std::chrono::milliseconds kLongestGather{1};
constexpr size_t kLargestShared = kLargeRequestBytes / 16;
constexpr size_t kMostInMessage = 256;

}  // namespace

SharedSubmits::Answer SharedSubmits::Send(v1::SubmitRequest& request,
                                          absl::FunctionRef<Answer()> alone) {
  Pending own{.request = request, .bytes = request.ByteSizeLong() + 8};
  if (own.bytes > kLargestShared ||
      std::cmp_greater(request.jobs_size(), kMaxJobsPerRequest / kMostInMessage))
    return alone();
  std::unique_lock lock(mutex_);
  if (pending_.empty() && alone_ == 0 && SteadyNow() > used_at_ + kLongestRest) {
    ++alone_;
    lock.unlock();
    Answer answer = alone();
    lock.lock();
    --alone_;
    return answer;
  }

  pending_.push_back(&own);
  if (pending_.size() == expected_) pending_.front()->changed.notify_one();
  own.changed.wait(lock, [&] { return own.done || pending_.front() == &own; });
  if (!own.done) {
    // Those who have just been answered are likely to be back in a moment.
    own.changed.wait_until(lock, gather_until_, [&] { return pending_.size() >= expected_; });
    const Time began = SteadyNow();
    std::vector<Pending*> batch;
    for (size_t bytes = 0; Pending * each : pending_) {
      bytes += each->bytes;
      if (bytes > kLargeRequestBytes || batch.size() == kMostInMessage) break;
      batch.push_back(each);
    }
    if (SteadyNow() > used_at_ + kLongestRest) stream_.reset();
    lock.unlock();
    Exchange(batch);
    lock.lock();
    used_at_ = SteadyNow();
    gather_until_ = used_at_ + std::min<Duration>((used_at_ - began) / 2, kLongestGather);
    expected_ = pending_.size();
    for (Pending* each : batch) {
      pending_.pop_front();
      each->done = true;
      each->changed.notify_one();
    }
    if (!pending_.empty()) pending_.front()->changed.notify_one();
  }
  lock.unlock();
  return own.answer ? *std::move(own.answer) : alone();
}

void SharedSubmits::Exchange(const std::vector<Pending*>& batch) {
  if (!stream_) {
    stream_ = std::make_unique<Stream>();
    AddApiKey(endpoint_, stream_->context);
    stream_->rpc = stubs_()->jobs->SubmitStream(&stream_->context);
  }
  google::protobuf::Arena arena;  // So that the message does not delete what it borrows.
  auto& message = NewOn<v1::SubmitStreamRequest>(arena);
  for (Pending* each : batch) message.mutable_requests()->UnsafeArenaAddAllocated(&each->request);
  v1::SubmitStreamResponse response;
  const bool sent = stream_->rpc->Write(message);
  if (sent && stream_->rpc->Read(&response)) {
    for (int i = 0; Pending * each : batch) {
      each->answer = i < response.responses_size() ? std::move(*response.mutable_responses(i++))
                                                   : v1::SubmitResponse();
    }
    return;
  }
  const grpc::Status ending = std::exchange(stream_, nullptr)->rpc->Finish();
  if (!sent || (!ending.ok() && !IsInterruption(FromGrpc(ending)))) return;
  for (Pending* each : batch) {
    if (!each->request.request_id().empty()) continue;  // It is safe to repeat.
    each->answer = Explained(endpoint_, {grpc::UNAVAILABLE, ending.error_message()});
  }
}

}  // namespace weir

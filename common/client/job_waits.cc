#include "common/client/job_waits.h"

#include <utility>

#include "common/client/channel.h"
#include "common/limits.h"

namespace weir {

struct JobWaits::Stream {
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::WatchRequest, v1::WatchResponse>> rpc;
  v1::WatchResponse response;
  grpc::Status status;
  bool greeted = false;
  bool writing = true;  // Or starting.
  bool broken = false;
  bool finished = false;
  Step started, read, written, ended;
};

struct JobWaits::Call {
  uint64_t id = 0;
  grpc::ClientContext context;
  v1::WaitResponse response;
  grpc::Status status;
  std::unique_ptr<grpc::ClientAsyncResponseReader<v1::WaitResponse>> rpc;
  Step ended;
};

JobWaits::JobWaits(const Endpoint& endpoint, v1::Jobs::Stub& stub)
    : endpoint_(endpoint), stub_(stub), thread_([this] { Run(); }) {}

JobWaits::~JobWaits() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (stream_) stream_->context.TryCancel();
    for (const auto& [id, call] : calls_) call->context.TryCancel();
    if (resting_) alarm_.Cancel();
    queue_.Shutdown();
  }
  thread_.join();
}

uint64_t JobWaits::Add(uint64_t id, Callback finished) {
  const std::lock_guard lock(mutex_);
  wishes_[id][++last_wish_] = std::move(finished);
  if (!sent_.contains(id)) unsent_.insert(unsent_.end(), id);
  Advance();
  return last_wish_;
}

void JobWaits::Remove(uint64_t id, uint64_t wish) {
  const std::lock_guard lock(mutex_);
  const auto found = wishes_.find(id);
  if (found == wishes_.end() || found->second.erase(wish) == 0 || !found->second.empty()) return;
  wishes_.erase(found);
  unsent_.erase(id);
  if (const auto call = calls_.find(id); call != calls_.end())
    return call->second->context.TryCancel();
  if (sent_.erase(id) > 0) forgotten_.push_back(id);
  Advance();
}

void JobWaits::Run() {
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
    std::unique_lock lock(mutex_);
    if (stopping_) continue;
    const Step step = *static_cast<Step*>(tag);  // It may destroy its owner.
    step(ok);
    Advance();
    const auto settled = std::exchange(settled_, {});
    lock.unlock();
    for (const auto& [wishes, job] : settled) {
      for (const auto& [number, finished] : wishes) finished(job);
    }
  }
}

// Starts whatever can be started.
void JobWaits::Advance() {
  if (stream_ && stream_->finished && !stream_->writing) OnStreamEnd();
  if (stopping_ || resting_) return;
  while (!has_watch_ && !unsent_.empty() && calls_.size() < kMaxWaitCalls) StartCall(TakeUnsent());
  if (has_watch_ && !stream_ && calls_.empty() && !unsent_.empty()) OpenStream();
  if (stream_ && !stream_->writing && !stream_->broken) WriteIds();
}

void JobWaits::OpenStream() {
  Stream& stream = *(stream_ = std::make_unique<Stream>());
  const auto read_on = [&stream](bool ok) {
    stream.broken |= !ok;
    ok ? stream.rpc->Read(&stream.response, &stream.read)
       : stream.rpc->Finish(&stream.status, &stream.ended);
  };
  stream.written = [&stream](bool ok) {
    stream.writing = false;
    stream.broken |= !ok;
  };
  stream.started = [&stream, read_on](bool ok) {
    stream.writing = false;
    read_on(ok);
  };
  stream.read = [this, &stream, read_on](bool ok) {
    for (v1::Event& event : *stream.response.mutable_events()) {
      event.has_job() ? Settle(event.id(), std::move(*event.mutable_job()))
                      : Settle(event.id(), absl::NotFoundError(event.error()));
    }
    stream.response.Clear();
    read_on(ok);
  };
  stream.ended = [&stream](bool /*ok*/) { stream.finished = true; };
  stream.context.set_wait_for_ready(true);
  AddApiKey(endpoint_, stream.context);
  stream.rpc = stub_.AsyncWatch(&stream.context, &queue_, &stream.started);
}

void JobWaits::WriteIds() {
  v1::WatchRequest request;
  for (; !forgotten_.empty() && std::cmp_less(request.forget_size(), kMaxJobsPerRequest);
       forgotten_.pop_back()) {
    request.add_forget(forgotten_.back());
  }
  while (forgotten_.empty() && !unsent_.empty() && sent_.size() < kMaxWatchedIds &&
         std::cmp_less(request.ids_size(), kMaxJobsPerRequest)) {
    request.add_ids(TakeUnsent());
  }
  if (request.ids().empty() && request.forget().empty()) return;
  request.set_only_endings(!std::exchange(stream_->greeted, true));
  stream_->writing = true;
  stream_->rpc->Write(request, &stream_->written);
}

void JobWaits::OnStreamEnd() {
  const absl::Status status = FromGrpc(std::exchange(stream_, nullptr)->status);
  unsent_.merge(sent_);
  forgotten_.clear();
  if (absl::IsUnimplemented(status)) {
    has_watch_ = false;
  } else if (status.ok() || IsInterruption(status)) {
    resting_ = true;
    alarm_.Set(&queue_, std::chrono::system_clock::now() + kWatchAgainAfter, &rested_);
  } else {
    while (!wishes_.empty()) Settle(wishes_.begin()->first, status);
  }
}

void JobWaits::StartCall(uint64_t id) {
  Call& call = *(calls_[id] = std::make_unique<Call>());
  call.id = id;
  call.ended = [this, &call](bool /*ok*/) { OnCallEnd(call); };
  call.context.set_wait_for_ready(true);
  AddApiKey(endpoint_, call.context);
  v1::WaitRequest request;
  request.set_id(id);
  call.rpc = stub_.AsyncWait(&call.context, request, &queue_);
  call.rpc->Finish(&call.response, &call.status, &call.ended);
}

void JobWaits::OnCallEnd(Call& call) {
  const uint64_t id = call.id;
  if (const absl::Status status = FromGrpc(call.status); !IsInterruption(status)) {
    status.ok() ? Settle(id, std::move(*call.response.mutable_job())) : Settle(id, status);
  } else {
    sent_.erase(id);
    if (wishes_.contains(id)) unsent_.insert(id);
  }
  calls_.erase(id);
  if (calls_.empty() && unsent_.empty()) has_watch_ = true;  // It may be upgraded by the next time.
}

void JobWaits::Settle(uint64_t id, absl::StatusOr<v1::Job> job) {
  sent_.erase(id);
  unsent_.erase(id);
  auto wished = wishes_.extract(id);
  if (wished) settled_.emplace_back(std::move(wished.mapped()), std::move(job));
}

uint64_t JobWaits::TakeUnsent() {
  return *sent_.insert(sent_.end(), unsent_.extract(unsent_.begin()));
}

}  // namespace weir

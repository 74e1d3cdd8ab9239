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

JobWaits::JobWaits(const Endpoint& endpoint, CurrentStubs stubs, std::function<void()> look_up)
    : endpoint_(endpoint),
      stubs_(std::move(stubs)),
      look_up_(std::move(look_up)),
      thread_([this] { Run(); }) {}

JobWaits::~JobWaits() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (stream_) stream_->context.TryCancel();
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
  if (sent_.erase(id) > 0) forgotten_.push_back(id);
  Advance();
}

void JobWaits::Run() {
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
    std::unique_lock lock(mutex_);
    if (stopping_) continue;
    (*static_cast<Step*>(tag))(ok);
    Advance();
    const auto settled = std::exchange(settled_, {});
    const bool resting = resting_;
    lock.unlock();
    if (resting) look_up_();
    for (const auto& [wishes, job] : settled) {
      for (const auto& [number, finished] : wishes) finished(job);
    }
  }
}

// Starts whatever can be started.
void JobWaits::Advance() {
  if (stream_ && stream_->finished && !stream_->writing) OnStreamEnd();
  if (stopping_ || resting_) return;
  if (!stream_ && !unsent_.empty()) OpenStream();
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
  AddApiKey(endpoint_, stream.context);
  stream.rpc = stubs_()->jobs->AsyncWatch(&stream.context, &queue_, &stream.started);
}

void JobWaits::WriteIds() {
  v1::WatchRequest request;
  for (; !forgotten_.empty() && std::cmp_less(request.forget_size(), kMaxJobsPerRequest);
       forgotten_.pop_back()) {
    request.add_forget(forgotten_.back());
  }
  while (forgotten_.empty() && !unsent_.empty() && sent_.size() < kMaxWatchedIds &&
         std::cmp_less(request.ids_size(), kMaxJobsPerRequest)) {
    request.add_ids(*sent_.insert(sent_.end(), unsent_.extract(unsent_.begin())));
  }
  if (request.ids().empty() && request.forget().empty()) return;
  request.set_only_endings(!std::exchange(stream_->greeted, true));
  request.set_reads_blobs(true);
  stream_->writing = true;
  stream_->rpc->Write(request, &stream_->written);
}

void JobWaits::OnStreamEnd() {
  const absl::Status status = Explained(endpoint_, std::exchange(stream_, nullptr)->status);
  unsent_.merge(sent_);
  forgotten_.clear();
  if (status.ok() || absl::IsUnavailable(status)) {
    resting_ = true;
    alarm_.Set(&queue_, std::chrono::system_clock::now() + kWatchAgainAfter, &rested_);
  } else {
    while (!wishes_.empty()) Settle(wishes_.begin()->first, status);
  }
}

void JobWaits::Settle(uint64_t id, absl::StatusOr<v1::Job> job) {
  sent_.erase(id);
  unsent_.erase(id);
  auto wished = wishes_.extract(id);
  if (wished) settled_.emplace_back(std::move(wished.mapped()), std::move(job));
}

}  // namespace weir

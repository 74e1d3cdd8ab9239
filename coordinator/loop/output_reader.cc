#include "coordinator/loop/output_reader.h"

#include "common/limits.h"

namespace weir::loop {

std::shared_ptr<OutputReader> OutputReader::Open(Inbox& inbox, Outbox& outbox,
                                                 v1::ReadOutputRequest request, core::Caller caller,
                                                 std::function<void()> on_ready) {
  std::shared_ptr<OutputReader> reader(new OutputReader(inbox, outbox, std::move(on_ready)));
  std::unique_lock lock(reader->mutex_);
  // The core refuses one that makes no sense.
  reader->cursor_ = core::OutputCursor::Parse(request.cursor()).value_or(core::OutputCursor());
  reader->id_ = outbox.Add(reader);
  const size_t bytes = kOpenCallBytes + request.ByteSizeLong();
  const absl::Status status = inbox.Offer(
      {reader->id_, core::ReadOutput{std::move(request), /*first=*/true}, std::move(caller)},
      bytes);
  lock.unlock();
  if (!status.ok()) reader->End(status);
  return reader;
}

std::optional<absl::StatusOr<v1::ReadOutputResponse>> OutputReader::Next() {
  const std::lock_guard lock(mutex_);
  std::optional<v1::ReadOutputResponse> response = TakePage();
  if (!response && ending_) return *ending_;
  if (!response && !blocked_ && feeds_) response = ReadFeed();
  if (response) {
    if (response->restarted()) cursor_ = {};
    if (!response->output().empty())
      cursor_ = core::OutputCursor::After(*response->output().rbegin());
    return *std::move(response);
  }
  awaited_ = true;
  if (std::exchange(blocked_, true)) return std::nullopt;
  core::ReadOutput more;
  more.request.set_cursor(cursor_.Text());
  inbox_.Push({id_, std::move(more)});
  return std::nullopt;
}

std::optional<v1::ReadOutputResponse> OutputReader::TakePage() {
  if (!page_) return std::nullopt;
  core::OutputPage page = *std::exchange(page_, std::nullopt);
  feeds_ = std::move(page.feeds);
  token_ = page.token;
  if (std::exchange(greeted_, true) && page.response.ByteSizeLong() == 0) return std::nullopt;
  return std::move(page.response);
}

std::optional<v1::ReadOutputResponse> OutputReader::ReadFeed() {
  std::optional<v1::Emitted> emitted =
      feeds_->Read({token_, cursor_.token == token_ ? cursor_.count : 0}, weak_from_this());
  if (!emitted) feeds_.reset();
  blocked_ = emitted && emitted->chunks().empty();
  if (!emitted || blocked_) return std::nullopt;
  v1::ReadOutputResponse response;
  *response.add_output() = *std::move(emitted);
  return response;
}

void OutputReader::Show(core::OutputPage&& page) {
  std::unique_lock lock(mutex_);
  if (ending_) return;
  page_ = std::move(page);
  Resume(std::move(lock));
}

void OutputReader::OnFeedChanged() { Resume(std::unique_lock(mutex_)); }

void OutputReader::End(const absl::Status& status) {
  const std::shared_ptr<OutputReader> outlives_lock = shared_from_this();
  std::unique_lock lock(mutex_);
  if (ending_) return;
  ending_ = status;
  feeds_.reset();
  inbox_.Withdraw(id_);
  outbox_.Remove(id_);
  if (!absl::IsCancelled(status)) Resume(std::move(lock));
}

void OutputReader::Resume(std::unique_lock<std::mutex> lock) {
  blocked_ = false;
  const bool awaited = std::exchange(awaited_, false);
  lock.unlock();
  if (awaited) on_ready_();
}

}  // namespace weir::loop

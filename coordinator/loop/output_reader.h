#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "coordinator/core/tables/feeds.h"
#include "coordinator/loop/inbox.h"
#include "coordinator/loop/outbox.h"

namespace weir::loop {

// One reader of a job's output, apart from how its responses are carried. It asks the core for what
// is stored, a page at a time, and then follows the running grant's feed. It reads only when its
// caller asks for more, so a slow one holds nothing but its cursor. Thread-safe.
class OutputReader final : public Recipient,
                           public core::Feeds::Listener,
                           public std::enable_shared_from_this<OutputReader> {
 public:
  // After a Next that gave nothing, `on_ready` is called once there may be more. That is on any
  // thread, with no lock of the reader's, and may be just after Close.
  static std::shared_ptr<OutputReader> Open(Inbox& inbox, Outbox& outbox,
                                            v1::ReadOutputRequest request, core::Caller caller,
                                            std::function<void()> on_ready);

  // An error, or a response with a state, is the last.
  std::optional<absl::StatusOr<v1::ReadOutputResponse>> Next();
  // Every reader must be closed. That may be after the term has ended.
  void Close() { End(absl::CancelledError()); }

  void Show(core::OutputPage&& page) override;
  void End(const absl::Status& status) override;
  void Dismiss() override { End(StoppingError()); }
  void OnFeedChanged() override;

 private:
  OutputReader(Inbox& inbox, Outbox& outbox, std::function<void()> on_ready)
      : inbox_(inbox), outbox_(outbox), on_ready_(std::move(on_ready)) {}

  std::optional<v1::ReadOutputResponse> TakePage();
  std::optional<v1::ReadOutputResponse> ReadFeed();
  void Resume(std::unique_lock<std::mutex> lock);

  // Neither is used once it has an ending.
  Inbox& inbox_;
  Outbox& outbox_;
  const std::function<void()> on_ready_;

  std::mutex mutex_;
  core::CallId id_ = 0;
  core::OutputCursor cursor_;
  bool greeted_ = false;
  bool blocked_ = true;  // On the core or the feed.
  bool awaited_ = false;
  std::optional<core::OutputPage> page_;
  std::shared_ptr<core::Feeds> feeds_;
  uint64_t token_ = 0;
  std::optional<absl::Status> ending_;
};

}  // namespace weir::loop

#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "coordinator/core/state/commands.h"
#include "coordinator/core/tables/feeds.h"

namespace weir::loop {

// Carries commands from any thread to the commit loop.
class Inbox {
 public:
  // In the order in which a step takes from them.
  enum Queue : uint8_t { kFromStreams, kCalls, kSubmissions };
  static constexpr std::array kQueues = {kFromStreams, kCalls, kSubmissions};
  enum class Wanted : uint8_t { kNothing, kAllButCalls, kAll };

  struct Arrivals {
    bool empty() const { return renewals.empty() && waiting == decltype(waiting){}; }

    // Every Renew that was pushed before this time is here, or was in an earlier step. That is why
    // a stream may promise a lease as soon as it has pushed its Renew.
    core::Now now;
    std::vector<core::Command> renewals;
    std::array<size_t, kQueues.size()> waiting{};  // How many this step may Pop.
  };

  Inbox();

  // For what is never refused. Returns false once the inbox is closed.
  bool Push(core::Command command);
  // The same for what may be lost, so that a stalled disk does not pile it up.
  void PushOrDrop(core::Command command, size_t bytes);
  // For a call of about `bytes`. Submissions wait in one queue and all other calls in another, so a
  // flood of submissions neither holds the others up nor gets them refused. A call is refused when
  // too much of its own queue is uncommitted.
  absl::Status Offer(core::Command command, size_t bytes);
  // Tells the core, after the call itself, that an offered call's caller has left.
  void Withdraw(core::CallId call);
  // Its last command from a stream is then a PrepareStop.
  void Close();

  // Waits for such a command, or for Wake. Returns false if the deadline came first.
  bool Await(Time deadline, Wanted wanted);
  // Ends this Await or the next.
  void Wake();
  // While a commit is `in_flight` it leaves out kCalls, and otherwise it counts those that have
  // been popped as committed.
  Arrivals Look(absl::FunctionRef<core::Now()> clocks, bool in_flight);
  core::Command Pop(Queue queue);

  // For a worker's stream. Chunks wait there, and not in a queue.
  std::shared_ptr<core::Feeds> NewFeeds() const {
    return std::make_shared<core::Feeds>(output_memory_);
  }

  // The config in force, for work that is done before a command is pushed.
  ConfigPtr config() const;
  void set_config(ConfigPtr config);

 private:
  struct Entry {
    core::Command command;
    size_t bytes = 0;
  };

  struct Entries {
    void Add(core::Command command, size_t bytes);

    std::deque<Entry> entries;
    size_t waiting_bytes = 0;
    size_t popped_bytes = 0;  // And not yet committed.
  };

  const std::shared_ptr<core::Feeds::Memory> output_memory_;
  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  Wanted wanted_ = Wanted::kNothing;  // By an Await.
  std::array<Entries, kQueues.size()> queues_;
  std::vector<core::Command> renewals_;
  absl::flat_hash_map<core::CallId, size_t> renewal_of_;  // Its place among those.
  absl::flat_hash_set<core::CallId> submitters_;          // Whose calls are in kSubmissions.
  bool closed_ = false;
  bool woken_ = false;
  ConfigPtr config_;
};

absl::Status StoppingError();

}  // namespace weir::loop

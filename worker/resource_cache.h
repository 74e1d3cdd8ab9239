#pragma once

#include <any>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/resources.h"
#include "weir/resources.h"
#include "weir/v1/workers.pb.h"

namespace weir {

// By a resource's name, without its key.
using Loaders = std::map<std::string, AnyLoader>;

// What a worker has loaded, kept within its capacity as Loaded in workers.proto describes. A
// resource with no loader only takes room. Thread-safe.
class ResourceCache {
 public:
  // Called after each load and unload, one call at a time. It must not call the cache.
  using OnChange = std::function<void(const v1::Loaded&)>;

  ResourceCache(uint32_t capacity, Loaders loaders, OnChange on_change)
      : capacity_(capacity), loaders_(std::move(loaders)), on_change_(std::move(on_change)) {}
  ~ResourceCache();

  // Waits for room, loads what is missing, and runs `work` while all of `wanted` stay loaded.
  // Returns its Ack, or that of a load that failed or was stopped.
  v1::Ack Use(const Resources& wanted, const std::stop_token& stop,
              absl::FunctionRef<v1::Ack(const LoadedResources&)> work);

 private:
  enum class State : uint8_t { kReserved, kLoading, kReady, kUnloading };

  struct Entry {
    Resource resource;
    State state = State::kReserved;
    size_t users = 0;
    std::any value;
    uint64_t failures = 0;
    absl::Status error;  // Of the last of those.
  };
  using Entries = std::list<Entry>;
  using Lock = std::unique_lock<std::mutex>;

  struct Pin {
    Entries::iterator entry;
    uint64_t failures = 0;  // When it was pinned. A later failure is this job's too.
  };

  Entries::iterator Find(const std::string& name);
  bool Fits(const Resources& wanted);
  bool IsOverfull() const;
  absl::Status AwaitRoom(Lock& lock, const Resources& wanted, const std::stop_token& stop);
  std::vector<Pin> PinAll(const Resources& wanted);
  void Unpin(const std::vector<Pin>& pins);
  // Unloads the idle resource that was used least lately, or waits for another thread that does.
  void UnloadOne(Lock& lock, const std::stop_token& stop);
  absl::Status Load(Lock& lock, const Pin& pin, const LoadedResources& earlier,
                    const std::stop_token& stop);
  v1::Loaded Ready() const;

  const uint32_t capacity_;
  const Loaders loaders_;
  const OnChange on_change_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Entries entries_;         // Least lately used first.
  bool unloading_ = false;  // One at a time, so that an adapter is gone before its base model.
};

}  // namespace weir

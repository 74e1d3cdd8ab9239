// The coordinator, as its clients, workers and operators see it.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "tests/sim/process.h"

namespace weir::sim {

inline constexpr Duration kLongestStall = 15s;  // Of a commit.

class Host {
 public:
  explicit Host(Setting setting) : setting_(std::move(setting)) {}
  virtual ~Host() = default;

  // A client's call, as it arrives. It is lost if the coordinator is down. The caller hangs up
  // after `patience`.
  void Call(Request request, std::optional<Duration> patience = {}, core::Caller from = {});
  // The same, for a caller who acts on the answer, if one comes.
  void Ask(Request request, std::function<void(const Said&)> answered);
  // A Call that wants its job only for as long as it waits.
  void CallAndGiveUp(v1::JobSpec job, Duration patience);
  // `bytes` is what the request counts as against the inbox's bound.
  void Submit(std::vector<v1::JobSpec> jobs, size_t bytes, core::Caller from,
              std::optional<core::Digest> request_id = {}, std::vector<uint64_t> within = {});
  // Both steps of an upload. `done` is called only if the blob is ready.
  void Upload(const v1::Blob& blob, std::function<void()> done);
  // From now on it deletes dead blobs, as the service Blobs does.
  void StartSweeping();
  // Takes the coordinator's end of a stream, whose Hello is arriving.
  virtual void Accept(Connection& connection, bool holder, std::optional<v1::PermitSpec> permit);

  // These do nothing to a coordinator that is down. It always starts again after a while.
  virtual void CutPower() = 0;
  virtual void Restart() = 0;
  virtual void StepWallClock(Duration step) = 0;

  void EditConfig(ConfigPtr config);
  void SetDiskFull(bool full);
  void SetMemoryFull(bool full);
  void OnEarlyGrant(std::function<void()> call) { setting_.on_early_grant = std::move(call); }

  bool IsUp() const { return latest_ != nullptr && latest_->alive(); }
  Process* Answering() const { return IsUp() ? latest_ : nullptr; }
  uint64_t last_id() const { return setting_.last_id; }
  // For long after the last job and worker: no row and no timer may be left.
  void CheckAtRest() const;

 protected:
  Setting setting_;
  World& world_ = setting_.world;
  // Dead ones are kept, because events still point into them.
  std::deque<Process> processes_;
  Process* latest_ = nullptr;  // The one that clients call.
};

}  // namespace weir::sim

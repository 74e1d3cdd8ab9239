#pragma once

#include <future>
#include <mutex>
#include <string>
#include <utility>

#include "coordinator/api/methods.h"
#include "coordinator/core/tables/histogram.h"
#include "coordinator/store/store.h"
#include "weir/v1/admin.pb.h"

namespace weir::cluster {
class Replica;
}

namespace weir::api {

// What is known about the coordinator without asking its commit loop. Thread-safe.
class Vitals final : public Host {
 public:
  Vitals(const Store& store, const cluster::Replica* replica) : store_(store), replica_(replica) {}

  // The commit loop calls these around each commit that has changes.
  void OnCommitStart();
  void OnCommitEnd();

  absl::Status CheckRoomForJobs(const v1::Config& config) const override;
  absl::Status CheckCanStepDown() const override;
  v1::GetCoordinatorResponse Describe(const v1::Config& config) const override;

  // Call it before anything is served. The URL may depend on a port that is about to be opened.
  void SetPublicUrl(std::shared_future<std::string> url) { public_url_ = std::move(url); }
  const std::string& public_url() const override {
    return public_url_.valid() ? public_url_.get() : no_url_;
  }

 private:
  const Store& store_;
  const cluster::Replica* const replica_;
  const WallTime started_at_ = WallNow();
  std::shared_future<std::string> public_url_;
  const std::string no_url_;

  mutable std::mutex mutex_;
  Time committing_since_ = kNever;
  core::Histogram commit_times_;
};

}  // namespace weir::api

// Things that are slow to load, such as models. A job's `resources` say which it needs.
//
//   worker.Load<Model>("whisper", [](const weir::LoadRequest& load) { return Open(load.key); });
//   worker.HandleJobs("transcribe", [](weir::RunningJob& job) {
//     return weir::Succeed(job.resources().Get<Model>("whisper").Run(job.grant().job().raw()));
//   });
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace weir {

// One job's resources. They stay loaded until its handler returns, and other jobs may share them.
class LoadedResources {
 public:
  // Takes "NAME:KEY", or "NAME" for the first with any key. Throws std::invalid_argument, which
  // fails the attempt, if the job has no such resource or its loader makes no T.
  template <typename T>
  T& Get(std::string_view name) const {
    return *std::any_cast<const std::shared_ptr<T>&>(Find(name, typeid(std::shared_ptr<T>)));
  }

 private:
  friend class ResourceCache;

  const std::any& Find(std::string_view name, const std::type_info& type) const;

  std::vector<std::pair<std::string_view, const std::any*>> values_;
};

struct LoadRequest {
  // Empty if the resource has none. A submitter may have chosen it, so check it before using it as
  // a path.
  std::string key;
  // Fires at the type's `load_timeout`, or when the job is stopped. Return promptly then.
  std::stop_token stop;
  // Those that the job lists before this one, such as an adapter's base model. If all jobs list
  // them so, they are unloaded after this one.
  const LoadedResources& earlier;
};

// Runs on a job's thread, perhaps beside the loads of other resources. An error or an exception is
// a failed load. T's destructor unloads it.
template <typename T>
using Loader = std::function<absl::StatusOr<std::unique_ptr<T>>(const LoadRequest& load)>;

// A Loader of any type, whose value is a std::shared_ptr<T>.
using AnyLoader = std::function<absl::StatusOr<std::any>(const LoadRequest& load)>;

}  // namespace weir

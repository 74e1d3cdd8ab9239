// The checker's own account of what connected workers have said about their loads.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/sim/terms.h"

namespace weir::sim {

// Workers go by instance. One that is not connected is ignored.
class LoadBook {
 public:
  explicit LoadBook(const Terms& terms) : terms_(terms) {}

  void Connect(const v1::Hello& hello);
  void Drain(const std::string& instance);
  void Disconnect(const std::string& instance) { workers_.erase(instance); }
  void Restart() { workers_.clear(); }
  void Report(const std::string& instance, const v1::Loaded& loaded);
  void Failed(const std::string& instance, const std::string& resource);
  void Succeeded(const std::string& instance, const Resources& resources);

  // The first that the worker has yet to report, or empty.
  std::string FirstAwaited(const std::string& instance, const Resources& resources) const;
  bool IsBarred(const std::string& instance, const Resources& resources, Time time) const;
  // Whether the job now needs no resources, or a worker can hold them and has failed none of them.
  bool MayYetLoad(const v1::JobSpec& job) const;
  Duration longest_load() const { return longest_load_; }

 private:
  struct Failure {
    Duration bar{};
    Time until;
  };
  struct Loader {
    v1::Hello hello;
    std::set<std::string> reported;
    std::map<std::string, Failure> failures;
  };

  const Terms& terms_;
  std::map<std::string, Loader> workers_;
  Duration longest_load_{};
};

}  // namespace weir::sim

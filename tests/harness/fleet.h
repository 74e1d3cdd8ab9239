#pragma once

#include <filesystem>
#include <list>
#include <optional>
#include <stdexcept>
#include <string>

#include "tests/harness/process.h"
#include "weir/client.h"

namespace weir::test {

struct Output {
  int code = 0;
  std::string out;
  std::string err;
};

Words operator+(Words first, const Words& second);

template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

inline const Words kAllowLoopback = {"--allow-net", "127.0.0.1"};

// For a coordinator's environment. slow_disk.cc has its variables.
std::string SlowDisk();
// For a worker's or a watcher's. odd_host.cc says what is odd.
std::string OddHost();

// Real weir processes around one coordinator, in a folder of their own.
class Fleet {
 public:
  Fleet();
  ~Fleet();

  // Starting it again reuses the data folder and the port.
  Process& StartCoordinator(const std::string& yaml = "", const Words& environment = {},
                            const Words& flags = {});
  // Returns once the worker has connected.
  Process& StartWorker(const std::string& type, const Words& command, const Words& flags = {},
                       const Words& environment = {});
  Process& Start(const Words& arguments, const Words& environment = {},
                 const std::string& input = "");
  // Runs a bash script in the fleet's folder, where `weir` is the binary.
  Process& StartScript(const std::string& script);
  Output Weir(const Words& arguments, const std::string& input = "");

  // Kills them all.
  void Stop();

  Process& coordinator() { return *coordinator_; }
  const std::string& address() const { return address_; }
  // Of its HTTP server.
  const std::string& url() const { return url_; }
  Client client() const { return Client(address_); }

  // Submits an empty job with this key, and returns its id.
  uint64_t Submit(const std::string& type, const std::string& key) const;
  v1::Job Finished(uint64_t id) const;
  v1::PoolStats Pool(const std::string& name) const;
  v1::TypeStats Type(const std::string& name) const;
  uint64_t Succeeded(const std::string& type) const;

  std::string Path(const std::string& name) const { return folder_ / name; }
  // Makes its folder too, and returns its path.
  std::string Write(const std::string& name, const std::string& bytes) const;
  std::string Read(const std::string& name) const;

  std::string binary;  // For Start, if not this build's.

 private:
  std::filesystem::path folder_;
  std::string address_ = "127.0.0.1:0";
  std::string url_;
  std::list<Process> processes_;
  Process* coordinator_ = nullptr;
};

}  // namespace weir::test

// What `weir worker`, `weir dev` and `weir run` share.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "weir/worker.h"
#include "worker/exec/guardian.h"

namespace weir::cli {

// Starts a guardian for the command line, and ties it to the lease of whatever uses `options`.
absl::StatusOr<std::unique_ptr<Guardian>> StartGuardian(const Globals& globals,
                                                        WorkerOptions& options,
                                                        bool foreground = false);

// The flags that say how a worker handles its jobs.
struct HandlerFlags {
  void Declare(Flags& flags);

  // `--slots`, or SOURCE_POOL_WORKERS or its default.
  absl::StatusOr<uint32_t> Slots() const;
  // Refuses flags that would have no effect. `fetches` is for the built-in fetch worker.
  absl::Status Check(bool fetches, bool has_command) const;

  // One whose commands get no API key, unless `--no-hide-key` was given.
  absl::StatusOr<std::unique_ptr<Guardian>> StartGuardian(const Globals& globals,
                                                          WorkerOptions& options) const;

  // Has the command or `--post` run the type. A submitter chooses the files, so unless the type is
  // known to be `for_files`, they are posted only from under `--root`.
  absl::Status AddTo(Worker& worker, const std::string& type, bool for_files,
                     const Guardian& guardian) const;
  // What a worker needs for the types that are given to AddTo.
  void SetOptions(const std::vector<std::string>& types, WorkerOptions& options) const;
  absl::StatusOr<Handler> ForFetch(const Endpoint& endpoint) const;

  std::optional<uint32_t> slots;
  uint32_t capacity = 0;
  std::vector<std::string> roots;
  std::string post;
  std::string revision;
  bool batch = false;
  bool hide_key = true;
  std::string ca_file;
  std::string output;
  std::vector<std::string> allowed;
  std::vector<std::string> secrets;
};

}  // namespace weir::cli

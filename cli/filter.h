#pragma once

#include <optional>
#include <string>

#include "cli/command.h"

namespace weir::cli {

// The flags that select jobs.
class FilterFlags {
 public:
  void Declare(Flags& flags);
  absl::StatusOr<v1::Filter> Read() const;
  // An empty flag selects all, and a shell variable that is not set must not widen a cancel or a
  // delete.
  absl::Status CheckNoneEmpty() const;

 private:
  std::optional<std::string> type_, state_, key_, tenant_, sequence_, text_, since_, until_;
  std::optional<uint64_t> parent_, min_id_, max_id_;
};

// For a command that takes an id, or else --all or a filter.
absl::Status CheckOneTarget(bool has_id, bool all, const v1::Filter& filter);

// "12 jobs (2 queued, 10 running)".
std::string CountText(const v1::CountResponse& count);

// On a terminal: asks on stderr whether to go on, and fails unless the answer is yes.
bool CanAsk();
absl::Status Confirm(const std::string& question);
// For what a script may do only with --yes. `verb` is in lower case.
absl::Status ConfirmOrNeedYes(std::string verb, const std::string& what, bool yes);

}  // namespace weir::cli

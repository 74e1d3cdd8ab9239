// A wait's outcomes as JSON, for commands and services. Values of any size take constant memory.
#pragma once

#include <functional>
#include <string_view>

#include "absl/status/statusor.h"
#include "weir/local/command.pb.h"
#include "worker/exec/spool.h"

namespace weir {

// Writes `,"NAME":"text"`, or `,"raw_NAME":"base64"` if the value is not UTF-8.
absl::Status WriteJsonField(std::string_view name, const Spool& value,
                            const Client::WritePart& write);
// `large` is the value that came with its page.
absl::Status WriteOutcome(const v1::Outcome& outcome, const Spool& large,
                          const Client::WritePart& write);

// Has JobCalls answer a request.
using AskJob = std::function<absl::StatusOr<local::Response>(local::Request&, Spool& value)>;

// Of the job's last wait, or of its `after`. Returns whether there is such a wait.
absl::StatusOr<bool> ForEachOutcomePage(
    const AskJob& ask, bool after,
    const std::function<absl::Status(const v1::Outcomes&, const Spool& large)>& visit);

}  // namespace weir

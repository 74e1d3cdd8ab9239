// Without a leader no call is answered, so the `weir` command asks why outside of gRPC. Nobody is
// authenticated and nothing is encrypted, so an answer is only ever one of a few fixed phrases.
#pragma once

#include <functional>
#include <string>
#include <thread>

#include "absl/status/status.h"

namespace weir::cluster {

// For a connection that waits for a leader. Returns true if it was the question, and is done with.
// Otherwise it takes nothing from it.
bool AnswerIfAsked(int fd, const absl::Status& cause);

// Improves an error from a call to `addresses`, if the replicas there are up but can't serve.
absl::Status Diagnosed(const std::string& addresses, const absl::Status& error);
// Until the result is dropped, tells `warn` why they can't, each time that changes.
[[nodiscard]] std::jthread WarnWhileWaiting(const std::string& addresses,
                                            std::function<void(const std::string&)> warn);

}  // namespace weir::cluster

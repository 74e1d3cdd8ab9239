#pragma once

#include <fmt/core.h>

#include "common/limits.h"
#include "weir/v1/workers.pb.h"

namespace weir {

inline const v1::Grant& FirstJobOf(const v1::Grant& grant) {
  return grant.batch().empty() ? grant : grant.batch(0);
}
const v1::Grant& FirstJobOf(v1::Grant&& grant) = delete;

// The worker library does this to spare the stream, and the coordinator for other workers.
inline void RejectIfOversized(v1::Ack& ack) {
  const auto reject_over = [&](const char* what, size_t size, size_t limit) {
    if (size <= limit) return;
    ack.set_ending(v1::Attempt::REJECTED);
    ack.set_error(fmt::format("{}: {} bytes is over the limit of {}", what, size, limit));
  };
  if (ack.ending() == v1::Attempt::SUCCEEDED) {
    reject_over("memo", ack.memo().size(), kMaxMemoBytes);
    reject_over("result", ack.result().size(), kMaxResultBytes);
  } else if (ack.ending() == v1::Attempt::REDIRECTED) {
    reject_over("redirect.host", ack.redirect().host().size(), kMaxKeyBytes);
    reject_over("redirect.state", ack.redirect().state().size(), kMaxRedirectBytes);
  } else if (ack.ending() == v1::Attempt::WAITING) {
    reject_over("wait.checkpoint", ack.wait().checkpoint().size(), kMaxCheckpointBytes);
  }
}

}  // namespace weir

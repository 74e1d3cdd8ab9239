// POST /callbacks/TOKEN, whose body becomes a signal.
#pragma once

#include <optional>

#include "common/net/web_server.h"
#include "coordinator/api/current_term.h"

namespace weir::http {

// Refuses a forged token before the body is read.
std::optional<WebResponse> ScreenCallback(api::CurrentTerm& current, const WebRequest& request);
WebResponse TakeCallback(api::CurrentTerm& current, const WebRequest& request);

}  // namespace weir::http

// A job's output as the text of server-sent events.
#pragma once

#include <string>
#include <string_view>

#include "weir/v1/jobs.pb.h"

namespace weir::http {

// The ids of `restart` and of `end`. An empty id would not do for the first: a browser would then
// send none when it reconnects, and the `cursor` in its URL would count again.
inline constexpr std::string_view kIdOfStart = "start";
inline constexpr std::string_view kIdOfEnd = "end";

// Whatever a chunk holds, it is one event whose data is one line of valid JSON.
std::string EventsOf(const v1::ReadOutputResponse& response);

}  // namespace weir::http

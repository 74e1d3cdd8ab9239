// Where files and payloads go.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "worker/exec/guardian.h"
#include "worker/ingest/handler.h"

namespace weir {

Sink CommandSink(const Guardian& guardian);

// Streams the file or the payload to an HTTP service. Whatever looks like an outage is an overload,
// so that it trips the pool's breaker rather than failing files.
absl::StatusOr<Sink> PostSink(const std::string& url, const std::string& ca_file);

}  // namespace weir

#pragma once

#include <memory>

#include "worker/ingest/handler.h"

namespace weir {

// Gives a sink each job's file or payload. With `lines`, payloads go one a line as JSON, and the
// sink answers line for line. Without `roots`, a file's job fails.
JobHandler SinkHandler(std::shared_ptr<LocalRoots> roots, Sink sink, bool lines);

}  // namespace weir

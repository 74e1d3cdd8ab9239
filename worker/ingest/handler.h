#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "weir/worker.h"
#include "worker/ingest/file_job.h"
#include "worker/ingest/local_roots.h"

namespace weir {

// A file that has really changed, or has been deleted.
struct Ingestion {
  const v1::Grant& grant;
  const FileEvent& event;
  std::string local_path;  // Empty for a delete whose path now goes through a symlink.
  int file;                // Open for reading, unless it was deleted.
};

using Sink = std::function<v1::Ack(const Ingestion&, const std::stop_token&)>;

// Passes each job's file to the sink, unless its content hash is the key's memo. No symlink below
// the root is followed.
Handler IngestHandler(std::shared_ptr<LocalRoots> roots, Sink sink);

}  // namespace weir

#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "weir/worker.h"
#include "worker/exec/delivery.h"
#include "worker/ingest/file_job.h"
#include "worker/ingest/local_roots.h"

namespace weir {

// A file that has really changed, or has been deleted.
struct Ingestion {
  const FileEvent& event;
  std::string local_path;  // Empty for a delete whose path now goes through a symlink.
  int file;                // Open for reading, unless it was deleted.
};

// The second is null for a job that is not a file's.
using Sink = std::function<v1::Ack(const Delivery&, const Ingestion*)>;

// Passes the job's file to the sink, unless its content hash is the key's memo. No symlink below
// the root is followed.
v1::Ack IngestFile(RunningJob& job, LocalRoots& roots, const Sink& sink);

}  // namespace weir

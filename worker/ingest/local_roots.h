#pragma once

#include <sys/stat.h>

#include <map>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "worker/ingest/file_job.h"

namespace weir {

// Where this worker has each watched folder. With none added, it trusts each job's own root.
class LocalRoots {
 public:
  // Takes "[WATCHED=]DIR". Without WATCHED, DIR stands for any. The rest are thread-safe.
  absl::Status Add(const std::string& text);

  // A symlink in DIR is followed to where it points now.
  absl::StatusOr<std::string> Find(const std::string& watched) const;

  // A DIR that stands for any folder can only be one of them. This fails if a file is not the one
  // that the watcher saw, and DIR is known to be another folder. On less evidence it warns.
  absl::Status Check(const FileEvent& event, const std::string& fingerprint,
                     const struct stat& local);

 private:
  struct Evidence {
    bool matched = false;  // One of its files was here.
    bool warned = false;
  };

  std::map<std::string, std::string>::const_iterator Entry(const std::string& watched) const;

  std::map<std::string, std::string> folders_;
  std::mutex mutex_;
  std::map<std::string, Evidence> seen_;  // By watched folder, for the first few.
};

}  // namespace weir

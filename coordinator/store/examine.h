// Checks a closed store before RocksDB opens it. RocksDB would open what is left of a damaged one,
// and then delete the files that it no longer knows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/store/log_reader.h"

namespace rocksdb {
class Env;
}

namespace weir {

struct Findings {
  // The oldest log that is not whole.
  struct Flaw {
    std::string file;
    LogHealth health;
    std::vector<std::string> later_files;  // Those that are not empty.
  };

  bool blank = false;  // Nothing was ever confirmed, so the store may be created.
  // Why it must not open. If there is also a flaw, all before the flaw is sound.
  std::string damage;
  std::optional<Flaw> flaw;
  uint64_t sequence = 0;  // That of the last commit before any flaw.
};

// The store in `path` must be locked, and no file is changed. Table files are read in full only if
// they take at most `verify_bytes`. Otherwise damage within one shows when it is first read.
absl::StatusOr<Findings> Examine(rocksdb::Env& env, const std::string& path, uint64_t verify_bytes);

// Drops the flaw and all after it. If that may have been confirmed, it keeps a copy and marks the
// store as restored.
absl::Status CutLogs(rocksdb::Env& env, const std::string& path, const Findings& findings);

}  // namespace weir

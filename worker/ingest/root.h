#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "weir/client.h"

namespace weir {

// What a watched folder is called. If its path goes through a symlink, that may be repointed at any
// time, and its files must keep their keys, or each would be ingested again.
class Root {
 public:
  static absl::StatusOr<Root> Open(const std::string& folder);

  // Finds the name that its keys have had so far. Returns whether that is still to be noted in one.
  absl::StatusOr<bool> Recall(const Client& client, const std::string& type);

  // Absolute, with its symlinks.
  const std::string& path() const { return path_; }
  const std::string& key_root() const { return key_root_; }
  // For a job's payload, when the path leads to `real`.
  const std::string& NameFor(const std::string& real) const {
    return real == key_root_ ? key_root_ : path_;
  }
  // Goes in each version, to tie its key to the path. Empty if that has no symlink.
  std::string via() const;

 private:
  std::string path_;
  std::string key_root_;
  bool linked_ = false;
};

}  // namespace weir

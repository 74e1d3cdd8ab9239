#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "worker/ingest/selection.h"

namespace weir {

// Asks the file system about what is below a root. Paths are relative to it; a folder's is empty or
// ends in '/'.
struct Tree {
  using FileVisitor = std::function<bool(const std::string& path, const struct stat&)>;

  std::string Whole(const std::string& path) const;

  // Visits one folder's files until `visit` returns false, and adds its folders to `below`.
  absl::Status List(const std::string& folder, std::vector<std::string>& below,
                    const FileVisitor& visit) const;
  // At any depth. A bare mount point often has folders, or files that are left out.
  bool HasFileThatCounts(const std::string& folder) const;
  bool IsMountPoint(const std::string& folder) const;

  // On a share that ignores case, a file still answers to the name that it had.
  bool IsListedAs(const std::string& path) const;
  bool IsBehindSymlink(const std::string& path) const;
  // By any process of this host. Unknown for another user's file, or on a share.
  std::optional<bool> IsOpenForWriting(const std::string& path) const;

  std::string root;  // Absolute, without symlinks.
  Selection selection;
};

// For an errno.
bool IsGone(int error);

}  // namespace weir

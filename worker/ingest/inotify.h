#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/fd.h"

namespace weir {

// The kernel's events for a tree. Paths are relative to its root; a folder's is empty or ends in
// '/'.
class Inotify {
 public:
  struct Event {
    enum Kind : uint8_t {
      kFileWritten,  // By a process that has it open, until kFileCame.
      kFileTouched,
      kFileCame,  // Made, moved in, or closed after writing.
      kFileWent,
      kFolderCame,
      kFolderWent,
      kRootWent,
      kUnmounted,
      kOverflow,
    } kind;
    std::string path;
  };

  // Fails only if the system's limits on inotify are reached.
  absl::Status Watch(const std::string& root, const std::string& folder);
  // The folder and all below it.
  void Unwatch(const std::string& folder);

  // Readable when there are events. Negative until something is watched.
  int fd() const { return fd_.get(); }
  std::vector<Event> Read();

 private:
  Fd fd_;
  std::map<int, std::string> folders_;
};

}  // namespace weir

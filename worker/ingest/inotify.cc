#include "worker/ingest/inotify.h"

#include <sys/inotify.h>

#include <array>

#include "common/limits.h"
#include "common/status.h"
#include "worker/ingest/file_job.h"

namespace weir {
namespace {

constexpr uint32_t kEvents = IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE |
                             IN_DELETE | IN_DELETE_SELF | IN_MOVE_SELF | IN_ONLYDIR |
                             IN_DONT_FOLLOW | IN_EXCL_UNLINK;

}  // namespace

absl::Status Inotify::Watch(const std::string& root, const std::string& folder) {
  if (!fd_) fd_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!fd_)
    return SystemError("cannot start inotify; see the sysctl fs.inotify.max_user_instances");
  const int watch = inotify_add_watch(fd(), WholePath(root, folder).c_str(), kEvents);
  if (watch >= 0) folders_[watch] = folder;
  if (watch >= 0 || (errno != ENOSPC && errno != ENOMEM)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      "the watch table is full; raise the sysctl fs.inotify.max_user_watches");
}

void Inotify::Unwatch(const std::string& folder) {
  std::erase_if(folders_, [&](const auto& watch) {
    if (!watch.second.starts_with(folder)) return false;
    inotify_rm_watch(fd(), watch.first);
    return true;
  });
}

std::vector<Inotify::Event> Inotify::Read() {
  alignas(inotify_event) std::array<char, 64 * kKiB> buffer;
  const ssize_t size = read(fd(), buffer.data(), buffer.size());
  std::vector<Event> events;
  for (ssize_t at = 0; at < size;) {
    const auto& event = *reinterpret_cast<const inotify_event*>(&buffer[at]);
    at += static_cast<ssize_t>(sizeof event + event.len);
    const auto has = [&](uint32_t mask) { return (event.mask & mask) != 0; };
    if (has(IN_Q_OVERFLOW)) events.push_back({Event::kOverflow});
    const auto watch = folders_.find(event.wd);
    if (watch == folders_.end()) continue;
    const std::string& folder = watch->second;
    if (folder.empty() && has(IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT)) {
      events.push_back({Event::kRootWent});
    } else if (has(IN_UNMOUNT)) {
      events.push_back({Event::kUnmounted});
    } else if (has(IN_IGNORED)) {
      folders_.erase(watch);
    } else if (event.len > 0 && !has(IN_ISDIR)) {
      events.push_back({has(IN_DELETE | IN_MOVED_FROM) ? Event::kFileWent
                        : has(IN_ATTRIB)               ? Event::kFileTouched
                        : has(IN_MODIFY)               ? Event::kFileWritten
                                                       : Event::kFileCame,
                        folder + event.name});
    } else if (event.len > 0) {
      // A change of mode counts as a coming, because the folder may have become readable.
      events.push_back({has(IN_DELETE | IN_MOVED_FROM) ? Event::kFolderWent : Event::kFolderCame,
                        folder + event.name + "/"});
    }
  }
  return events;
}

}  // namespace weir

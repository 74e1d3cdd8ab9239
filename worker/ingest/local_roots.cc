#include "worker/ingest/local_roots.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

std::string RealPath(const std::string& path) {
  std::error_code error;
  const std::string real = std::filesystem::canonical(path, error);
  return error ? path : real;
}

}  // namespace

absl::Status LocalRoots::Add(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string folder = text.substr(equals + 1);
  std::string watched = equals == std::string::npos ? "" : text.substr(0, equals);
  if (watched.size() > 1 && watched.ends_with('/')) watched.pop_back();
  if (folders_.contains(watched)) return Invalid("to give several, write each as WATCHED=DIR");
  if (access(folder.c_str(), F_OK) != 0) return SystemError("cannot open " + Quote(folder));
  folders_[watched] = std::filesystem::absolute(folder);
  return absl::OkStatus();
}

std::map<std::string, std::string>::const_iterator LocalRoots::Entry(
    const std::string& watched) const {
  if (folders_.contains(watched)) return folders_.find(watched);
  const auto same = std::ranges::find_if(folders_, [&](const auto& entry) {
    return !entry.first.empty() && RealPath(entry.first) == RealPath(watched);
  });
  return same != folders_.end() ? same : folders_.find("");
}

absl::StatusOr<std::string> LocalRoots::Find(const std::string& watched) const {
  if (folders_.empty()) return watched;
  const auto entry = Entry(watched);
  if (entry == folders_.end()) return Invalid("this worker has no --root for {}", Quote(watched));
  return RealPath(entry->second);
}

absl::Status LocalRoots::Check(const FileEvent& event, const std::string& fingerprint,
                               const struct stat& local) {
  const auto entry = Entry(event.root);
  if (entry == folders_.end() || !entry->first.empty()) return absl::OkStatus();
  const std::string folder = RealPath(entry->second);
  const bool same_path = folder == RealPath(event.root);
  // A delete has no fingerprint, nor has a job that no watcher submitted.
  const bool comparable = fingerprint.find(':') != std::string::npos;
  const bool matches = same_path || (comparable && IsCopyOf(fingerprint, local));

  const std::lock_guard lock(mutex_);
  if (seen_.size() >= kMaxShown && !seen_.contains(event.root)) return absl::OkStatus();
  Evidence& evidence = seen_[event.root];
  const auto other = std::ranges::find_if(
      seen_, [&](const auto& seen) { return seen.second.matched && seen.first != event.root; });
  evidence.matched |= matches;
  const bool differs = comparable && !evidence.matched;
  if (differs && other != seen_.end()) {
    return Error(Code::kFailedPrecondition,
                 "this worker's --root {} is the watched folder {}, not {}; give it --root "
                 "WATCHED=DIR for each",
                 Quote(folder), Quote(other->first), Quote(event.root));
  }
  if ((differs || (seen_.size() > 1 && !same_path)) && !std::exchange(evidence.warned, true)) {
    Log(Level::kWarn,
        "--root may be the wrong folder for this job; give --root WATCHED=DIR to be sure",
        {{"root", folder},
         {"watched", event.root},
         {"cause", differs
                       ? "the size or time of " + Quote(event.path) + " is not what the watcher saw"
                       : "it has also stood for another watched folder"}});
  }
  return absl::OkStatus();
}

}  // namespace weir

#include "worker/ingest/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <csignal>
#include <filesystem>
#include <memory>

#include "common/fd.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/ingest/file_job.h"

namespace weir {
namespace {

using Listing = std::unique_ptr<DIR, int (*)(DIR*)>;

const dirent* NextEntry(const Listing& listing) {
  while (const dirent* entry = readdir(listing.get())) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..") return entry;
  }
  return nullptr;
}

}  // namespace

bool IsGone(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

std::string Tree::Whole(const std::string& path) const { return WholePath(root, path); }

absl::Status Tree::List(const std::string& folder, std::vector<std::string>& below,
                        const FileVisitor& visit) const {
  const Listing listing(opendir(Whole(folder).c_str()), closedir);
  int error = listing || IsGone(errno) ? 0 : errno;
  while (const dirent* entry = listing ? NextEntry(listing) : nullptr) {
    const std::string path = folder + entry->d_name;
    if (!selection.Enters(path)) continue;
    struct stat info{};
    if (fstatat(dirfd(listing.get()), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0 &&
        !IsGone(errno))
      error = errno;
    if (S_ISDIR(info.st_mode)) below.push_back(path + "/");
    if (S_ISREG(info.st_mode) && selection.Takes(path) && !visit(path, info)) break;
  }
  return error == 0 ? absl::OkStatus() : SystemError("cannot read " + Quote(Whole(folder)), error);
}

bool Tree::HasFileThatCounts(const std::string& folder) const {
  bool found = false;
  for (std::vector<std::string> left = {folder}; !left.empty() && !found;) {
    const std::string next = std::move(left.back());
    left.pop_back();
    List(next, left, [&](const std::string&, const struct stat&) {
      found = true;
      return false;
    }).IgnoreError();
  }
  return found;
}

bool Tree::IsMountPoint(const std::string& folder) const {
  struct statx info{};
  return statx(AT_FDCWD, Whole(folder).c_str(), 0, 0, &info) == 0 &&
         (info.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

bool Tree::IsListedAs(const std::string& path) const {
  std::filesystem::path folder = root;
  for (const std::filesystem::path& name : std::filesystem::path(path)) {
    const Listing listing(opendir(folder.c_str()), closedir);
    if (!listing) return true;
    errno = 0;
    const dirent* entry = NextEntry(listing);
    while (entry != nullptr && name.native() != entry->d_name) entry = NextEntry(listing);
    if (entry == nullptr) return errno != 0;
    folder /= name;
  }
  return true;
}

bool Tree::IsBehindSymlink(const std::string& path) const {
  std::error_code error;
  return std::filesystem::canonical(Whole(path), error) != Whole(path) && !error;
}

// The kernel gives a read lease only on a file that has no writer.
std::optional<bool> Tree::IsOpenForWriting(const std::string& path) const {
  const Fd file(open(Whole(path).c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  struct statfs system{};
  if (!file || fstatfs(file.get(), &system) != 0) return std::nullopt;
  const auto type = static_cast<uint32_t>(system.f_type);
  if (type == NFS_SUPER_MAGIC || type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC) {
    return std::nullopt;  // There it also refuses for the server's own reasons.
  }
  fcntl(file.get(), F_SETSIG, SIGURG);  // A writer that comes meanwhile would end us with SIGIO.
  if (fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0) return false;
  return errno == EAGAIN ? std::optional(true) : std::nullopt;
}

}  // namespace weir

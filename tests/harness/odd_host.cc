// A library to preload, for what a test can't set up: a DNS server that never answers for the name
// "slow.test", and a share that ignores case, where lstat finds a name that differs only in that.
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  while (name != nullptr && std::strcmp(name, "slow.test") == 0) pause();
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  return real(name, service, hints, found);
}

extern "C" int lstat(const char* path, struct stat* info) noexcept {
  if (fstatat(AT_FDCWD, path, info, AT_SYMLINK_NOFOLLOW) == 0) return 0;
  const int error = errno;
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::path(path).parent_path(), ignored)) {
    if (strcasecmp(entry.path().c_str(), path) != 0) continue;
    return fstatat(AT_FDCWD, entry.path().c_str(), info, AT_SYMLINK_NOFOLLOW);
  }
  errno = error;
  return -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#include "common/host_memory.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "common/limits.h"

// Each is null unless the program is linked with that allocator.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] int mallctl(const char*, void*, size_t*, void*, size_t);
[[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace weir {
namespace {

// The lesser of `ulimit -v` and `ulimit -d`, or RLIM_INFINITY.
uint64_t AddressLimit() {
  rlimit all{RLIM_INFINITY, RLIM_INFINITY};
  rlimit data = all;
  getrlimit(RLIMIT_AS, &all);
  getrlimit(RLIMIT_DATA, &data);
  return std::min(all.rlim_cur, data.rlim_cur);
}

uint64_t HeapWithin(uint64_t addresses) {
  // The allocator maps up to a quarter more than it hands out.
  return std::min(addresses - std::min(kAddressesBesideHeap, addresses / 2), addresses / 4 * 3);
}

}  // namespace

void ShrinkStacksIfLimited() {
  if (AddressLimit() == RLIM_INFINITY) return;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kSmallStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

uint64_t CgroupMemory(const std::filesystem::path& root) {
  uint64_t least = UINT64_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const char* name = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    // A container may see its own group at the top, under a path that it does not have.
    for (auto group = std::filesystem::path(fields[2]).relative_path();;
         group = group.parent_path()) {
      std::ifstream file(root / "sys/fs/cgroup" / fields[1] / group / name);
      if (uint64_t bytes = 0; file >> bytes) least = std::min(least, bytes);
      if (group.empty()) break;
    }
  }
  return least;
}

uint64_t HostMemory() {
  static const uint64_t kBytes =
      std::min({static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE),
                CgroupMemory("/"), HeapWithin(AddressLimit())});
  return kBytes;
}

size_t ScaledToHost(size_t most, size_t least) {
  return std::clamp<uint64_t>(HostMemory() / (kLargeHostBytes / most), least, most);
}

uint64_t AllocatedBytes() {
  // First, because a sanitizer takes the place of jemalloc even where that is linked.
  if (__sanitizer_get_current_allocated_bytes != nullptr) {
    return __sanitizer_get_current_allocated_bytes();
  }
  if (mallctl == nullptr) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  }
  uint64_t epoch = 1;  // Writing it brings the statistics up to date.
  mallctl("epoch", nullptr, nullptr, &epoch, sizeof epoch);
  size_t bytes = 0;
  size_t size = sizeof bytes;
  mallctl("stats.allocated", &bytes, &size, nullptr, 0);
  return bytes;
}

}  // namespace weir

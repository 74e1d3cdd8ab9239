// How much memory this process may have, and how much it has taken.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace weir {

// The least of the machine's memory, the cgroup's limit, and what `ulimit -v` and `ulimit -d` leave
// for the heap. It is read once.
uint64_t HostMemory();

// Under `ulimit -v` or `ulimit -d` a thread's whole stack counts, used or not, so this gives later
// threads small ones.
void ShrinkStacksIfLimited();

// The lowest limit of this process's cgroup and those above it, in version 1 or 2, or UINT64_MAX.
// `root` has /proc and /sys.
uint64_t CgroupMemory(const std::filesystem::path& root);

// The size for a buffer: `most` on a large host, and less in proportion on a small one.
size_t ScaledToHost(size_t most, size_t least);

// What has been allocated and not freed. It is too slow to ask for each job.
uint64_t AllocatedBytes();

}  // namespace weir

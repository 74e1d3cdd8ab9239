#include "tests/bench/usage.h"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "common/status.h"

namespace weir::bench {
namespace {

using test::Process;

double Counter(const Process& process, const char* file, const std::string& name) {
  std::ifstream counters(fmt::format("/proc/{}/{}", process.pid(), file));
  for (std::string word; counters >> word && word != name;) continue;
  double value = 0;
  if (counters >> value) return value;
  throw std::runtime_error("a process has ended; it wrote:\n" + process.err());
}

}  // namespace

double CpuSeconds(const Process& process) {
  clockid_t clock = 0;
  timespec time{};
  WEIR_CHECK(clock_getcpuclockid(process.pid(), &clock) == 0 && clock_gettime(clock, &time) == 0);
  return time.tv_sec + time.tv_nsec / 1e9;
}

double CpuPercent(const Process& process, double seconds) {
  const double before = CpuSeconds(process);
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  return 100 * (CpuSeconds(process) - before) / seconds;
}

double ResidentBytes(const Process& process) { return 1024 * Counter(process, "status", "VmRSS:"); }

double PeakResidentBytes(const Process& process) {
  return 1024 * Counter(process, "status", "VmHWM:");
}

double BytesWritten(const Process& process) { return Counter(process, "io", "write_bytes:"); }

void AwaitQuietDisk(const Process& process) {
  test::Eventually("the disk is quiet", [&] {
    const double before = BytesWritten(process);
    std::this_thread::sleep_for(std::chrono::seconds(1));
    return BytesWritten(process) == before;
  });
}

double FolderBytes(const std::string& folder) {
  double bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    std::error_code gone;
    const auto size = entry.file_size(gone);
    if (!gone) bytes += size;
  }
  return bytes;
}

void Peaks::Add(std::span<const double> bytes) {
  const size_t third = bytes.size() / 3;
  if (third == 0) throw std::runtime_error("the run was too short to sample");
  last.Add(std::ranges::max(bytes.last(third)) / 1e6);
  middle.Add(std::ranges::max(bytes.subspan(third, third)) / 1e6);
}

}  // namespace weir::bench

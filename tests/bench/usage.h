// What a process has used, as the kernel counts it.
#pragma once

#include <span>

#include "tests/bench/report.h"
#include "tests/harness/process.h"

namespace weir::bench {

double CpuSeconds(const test::Process& process);
// The percentage of one core that it uses over the next seconds.
double CpuPercent(const test::Process& process, double seconds);

double ResidentBytes(const test::Process& process);
double PeakResidentBytes(const test::Process& process);

// To files, synced or not.
double BytesWritten(const test::Process& process);
// Returns once it has written nothing for a second, so that compactions have ended.
void AwaitQuietDisk(const test::Process& process);

double FolderBytes(const std::string& folder);

// Whether some use of bytes has levelled off by the middle of a run.
struct Peaks {
  void Add(std::span<const double> bytes);

  Series last{"last third"};
  Series middle{"middle third"};
};

}  // namespace weir::bench

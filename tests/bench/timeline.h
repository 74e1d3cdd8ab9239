#pragma once

#include <string>
#include <vector>

#include "tests/bench/load.h"

namespace weir::bench {

void AppendLedger(const std::string& path, std::vector<Span>& spans);

// What happened to a load's timed jobs.
class Timeline {
 public:
  // Throws unless every job ran exactly once, within the limits. A load with no workers has no
  // runs.
  Timeline(const Load& load, std::vector<Span> submissions, const std::vector<Span>& runs);

  // From the first submission to the last acknowledgement.
  double seconds() const { return end_ - start_; }
  double rate() const { return load_.jobs / seconds(); }

  // Jobs a second while the first or the last tenth of them ran.
  double FirstTenthRate() const;
  double LastTenthRate() const;
  // The seconds from submission to start that this share of jobs stayed within. For batches of one.
  double Latency(double share) const;
  // The median of the seconds that a submission took.
  double MedianAnswer() const;
  // The share of the limit that handlers used, from the first one's start to the last one's end.
  double Busy() const;

 private:
  double NthEnd(size_t n) const;

  Load load_;
  std::vector<Span> submissions_;
  std::vector<Span> runs_;  // In order of number.
  double start_;
  double end_;
};

}  // namespace weir::bench

#include "tests/bench/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <utility>

namespace weir::bench {
namespace {

std::vector<Span> OnceEach(const Load& load, const std::vector<Span>& runs) {
  std::vector<Span> ordered(load.end() - load.first);
  std::vector<int> times(ordered.size());
  for (const Span& run : runs) {
    if (run.number < load.first || run.number >= load.end()) {
      throw std::runtime_error(fmt::format("job {} ran, and was never submitted", run.number));
    }
    const size_t index = static_cast<size_t>(run.number) - load.first;
    ordered[index] = run;
    ++times[index];
  }
  for (size_t i = 0; i < times.size(); ++i) {
    if (times[i] == 1) continue;
    throw std::runtime_error(fmt::format("job {} ran {} times", load.first + i, times[i]));
  }
  return ordered;
}

// Looks at every `step`th run.
void CheckLimit(const std::vector<Span>& runs, size_t first, size_t step, size_t limit) {
  std::vector<double> starts;
  std::vector<double> ends;
  for (size_t i = first; i < runs.size(); i += step) {
    starts.push_back(runs[i].start);
    ends.push_back(runs[i].end);
  }
  std::ranges::sort(starts);
  std::ranges::sort(ends);
  for (size_t i = limit; i < starts.size(); ++i) {
    if (starts[i] >= ends[i - limit]) continue;
    throw std::runtime_error(fmt::format("more than {} jobs ran at once", limit));
  }
}

void CheckOrder(const Load& load, const std::vector<Span>& runs) {
  std::vector<double> last_ends(load.sequences);
  for (const Span& run : runs) {
    double& last_end = last_ends[load.SequenceOf(static_cast<size_t>(run.number))];
    if (run.start < std::exchange(last_end, run.end))
      throw std::runtime_error(fmt::format("job {} started before its turn", run.number));
  }
}

double Nth(std::vector<double> values, size_t n) {
  std::ranges::nth_element(values, values.begin() + n);
  return values[n];
}

}  // namespace

void AppendLedger(const std::string& path, std::vector<Span>& spans) {
  const size_t before = spans.size();
  const size_t count = std::filesystem::file_size(path) / sizeof(Span);
  spans.resize(before + count);
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(spans.data() + before), count * sizeof(Span));
}

Timeline::Timeline(const Load& load, std::vector<Span> submissions, const std::vector<Span>& runs)
    : load_(load), submissions_(std::move(submissions)) {
  std::erase_if(submissions_, [&](const Span& span) { return span.number < load.timed(); });
  start_ = std::ranges::min(submissions_, {}, &Span::start).start;
  end_ = std::ranges::max(submissions_, {}, &Span::end).end;
  if (load.workers == 0) return;

  runs_ = OnceEach(load, runs);
  CheckLimit(runs_, 0, 1, load.limit);
  for (size_t i = 0; load.customer_limit > 0 && i < load.customers; ++i) {
    CheckLimit(runs_, i, load.customers, load.customer_limit);
  }
  if (load.sequences > 0) CheckOrder(load, runs_);
  runs_.erase(runs_.begin(), runs_.begin() + load.warmup);
  if (std::ranges::max(runs_, {}, &Span::end).end > end_) {
    throw std::runtime_error("a job was still running when the timing ended");
  }
}

double Timeline::NthEnd(size_t n) const {
  std::vector<double> ends(runs_.size());
  std::ranges::transform(runs_, ends.begin(), &Span::end);
  return Nth(std::move(ends), n);
}

double Timeline::FirstTenthRate() const {
  const size_t tenth = load_.jobs / 10;
  return tenth / (NthEnd(tenth) - start_);
}

double Timeline::LastTenthRate() const {
  const size_t tenth = load_.jobs / 10;
  return tenth / (end_ - NthEnd(load_.jobs - 1 - tenth));
}

double Timeline::Latency(double share) const {
  std::vector<double> waits;
  for (const Span& submission : submissions_) {
    const size_t index = static_cast<size_t>(submission.number) - load_.timed();
    if (index < runs_.size()) waits.push_back(runs_[index].start - submission.start);
  }
  return Nth(waits, static_cast<size_t>(share * (waits.size() - 1)));
}

double Timeline::MedianAnswer() const {
  std::vector<double> times;
  for (const Span& submission : submissions_) {
    if (submission.number < load_.end()) times.push_back(submission.end - submission.start);
  }
  return Nth(times, times.size() / 2);
}

double Timeline::Busy() const {
  double working = 0;
  for (const Span& run : runs_) working += run.end - run.start;
  const double whole =
      std::ranges::max(runs_, {}, &Span::end).end - std::ranges::min(runs_, {}, &Span::start).start;
  return working / (whole * load_.limit);
}

}  // namespace weir::bench

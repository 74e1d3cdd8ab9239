#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/net/web_server.h"

namespace weir {

// One scrape for Prometheus. Start a metric, add its series, and go on to the next.
class Metrics {
 public:
  using Labels = std::vector<std::pair<std::string, std::string>>;

  Metrics();
  ~Metrics();

  Metrics& Gauge(const char* name, const char* help);
  Metrics& Counter(const char* name, const char* help);
  Metrics& Histogram(const char* name, const char* help);

  void Add(double value, const Labels& labels = {});
  // `counts` are those within each bound and above the last, or empty.
  void Add(std::span<const double> bounds, std::span<const uint64_t> counts, double sum,
           const Labels& labels = {});

  // It leaves out the metrics that have no series.
  WebResponse Response();

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace weir

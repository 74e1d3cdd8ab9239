#include "common/net/metrics.h"

#include <prometheus/text_serializer.h>

#include <limits>

#include "common/version.h"

namespace weir {

using prometheus::MetricType;

struct Metrics::Families {
  prometheus::ClientMetric& AddSeries(const Labels& labels) {
    prometheus::ClientMetric& series = all.back().metric.emplace_back();
    for (const auto& [name, value] : labels) series.label.push_back({name, value});
    return series;
  }

  std::vector<prometheus::MetricFamily> all;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  Gauge("weir_build_info", "Always 1.").Add(1, {{"version", Version()}});
}

Metrics::~Metrics() = default;

Metrics& Metrics::Gauge(const char* name, const char* help) {
  families_->all.push_back({name, help, MetricType::Gauge});
  return *this;
}

Metrics& Metrics::Counter(const char* name, const char* help) {
  families_->all.push_back({name, help, MetricType::Counter});
  return *this;
}

Metrics& Metrics::Histogram(const char* name, const char* help) {
  families_->all.push_back({name, help, MetricType::Histogram});
  return *this;
}

void Metrics::Add(double value, const Labels& labels) {
  prometheus::ClientMetric& series = families_->AddSeries(labels);
  series.gauge.value = series.counter.value = value;
}

void Metrics::Add(std::span<const double> bounds, std::span<const uint64_t> counts, double sum,
                  const Labels& labels) {
  prometheus::ClientMetric::Histogram& histogram = families_->AddSeries(labels).histogram;
  histogram.sample_sum = sum;
  for (size_t i = 0; i <= bounds.size(); ++i) {
    histogram.sample_count += counts.empty() ? 0 : counts[i];
    histogram.bucket.push_back(
        {histogram.sample_count,
         i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
  }
}

WebResponse Metrics::Response() {
  std::erase_if(families_->all, [](const auto& family) { return family.metric.empty(); });
  return {.body = prometheus::TextSerializer().Serialize(families_->all),
          .type = "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace weir

// What the coordinator says about itself over HTTP.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/net/web_server.h"
#include "weir/v1/admin.pb.h"

namespace weir::http {

struct Snapshot {
  v1::GetCoordinatorResponse coordinator;
  absl::StatusOr<v1::StatsResponse> stats;  // An error if the commit loop did not answer.
};

double Seconds(const google::protobuf::Duration& duration);
// Where an adaptive pool without keys stands, and otherwise the limit.
uint32_t WorkingLimit(const v1::PoolStats& pool);

// In metrics.cc.
WebResponse MetricsOf(const Snapshot& snapshot);
WebResponse MetricsOfStandby(const v1::Cluster& cluster);

// JSON in which counts are numbers, unlike a proto's.
absl::StatusOr<std::string> PoolReport(const Snapshot& snapshot, const std::string& pool);
std::string HealthReport(const Snapshot& snapshot);

}  // namespace weir::http

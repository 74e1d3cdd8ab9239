#include <gmock/gmock.h>

#include "coordinator/http/reports.h"

namespace weir::http {
namespace {

TEST(Scrape, WithoutStatsFailsUnlessItReportsAStalledDisk) {
  Snapshot snapshot{.stats = absl::UnavailableError("no answer")};
  EXPECT_EQ(MetricsOf(snapshot).status, 503);
  EXPECT_EQ(MetricsOf(snapshot).body, "no answer\n");

  snapshot.coordinator.mutable_store()->set_stalled(true);
  EXPECT_EQ(MetricsOf(snapshot).status, 200);
  EXPECT_THAT(MetricsOf(snapshot).body, ::testing::HasSubstr("\nweir_store_stalled 1\n"));
}

}  // namespace
}  // namespace weir::http

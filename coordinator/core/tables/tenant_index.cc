#include "coordinator/core/tables/tenant_index.h"

#include <algorithm>
#include <vector>

#include "common/limits.h"
#include "coordinator/core/tables/stored_spec.h"
#include "weir/v1/job.pb.h"

namespace weir::core {
namespace {

uint64_t PageOf(uint64_t id) { return id - id % Page::kPlaces; }

std::string PageRow(std::string_view tenant, uint64_t page) {
  return std::string(1, static_cast<char>(tenant.size())).append(tenant) + NumberRow(page);
}

}  // namespace

void TenantIndex::Load() {
  records_.Scan(Table::kTenants, {.backwards = true}, [&](std::string_view, std::string_view) {
    used_ = true;
    return false;
  });
}

void TenantIndex::Flush() {
  while (!left_.empty()) {
    const uint64_t page = left_.begin()->first;
    for (uint64_t id = page; id < page + Page::kPlaces; ++id) {
      if (records_.Has(Table::kTenants, id)) left_.erase({page, std::string(TenantOf(id))});
    }
    for (; !left_.empty() && left_.begin()->first == page; left_.erase(left_.begin())) {
      records_.Delete(Table::kTenantPages, PageRow(left_.begin()->second, page));
    }
  }
}

void TenantIndex::Set(uint64_t id, std::string_view tenant) {
  const std::string_view old = TenantOf(id);
  if (old == tenant) return;
  // A delete of many jobs goes newest first, so the first entry is mostly this one.
  const bool noted =
      !left_.empty() && left_.begin()->first == PageOf(id) && left_.begin()->second == old;
  if (!old.empty() && !noted) left_.emplace(PageOf(id), old);
  if (tenant.empty()) return records_.Delete(Table::kTenants, NumberRow(id));
  used_ = true;
  if (id == PageOf(id) || TenantOf(id - 1) != tenant) {
    records_.Put(Table::kTenantPages, PageRow(tenant, PageOf(id)), "");
  }
  records_.Put(Table::kTenants, NumberRow(id), tenant);
}

std::string_view TenantIndex::TenantOf(uint64_t id) const {
  return used_ ? records_.Get(Table::kTenants, NumberRow(id)).value_or("") : "";
}

void TenantIndex::VisitBelow(uint64_t id, std::span<const std::string> tenants,
                             absl::FunctionRef<bool(uint64_t)> visit) const {
  constexpr size_t kPagesAtOnce = 128;
  for (uint64_t below = id, floor = 0; below > unindexed_below(); below = floor) {
    // From the floor up, these are all the pages that any of the tenants is in.
    std::set<uint64_t, std::greater<>> pages;
    floor = unindexed_below();
    for (const std::string& tenant : tenants) {
      size_t found = 0;
      const Range rows{PageRow(tenant, PageOf(floor)), PageRow(tenant, below), /*backwards=*/true};
      records_.Scan(Table::kTenantPages, rows, [&](std::string_view row, std::string_view) {
        const uint64_t page = NumberOf(row.substr(1 + tenant.size()));
        pages.insert(page);
        if (++found == kPagesAtOnce) floor = std::max(floor, page);
        return found < kPagesAtOnce;
      });
    }
    for (const uint64_t page : pages) {
      for (uint64_t next = std::min(below, page + Page::kPlaces); next > std::max(page, floor);) {
        const bool theirs = std::ranges::count(tenants, TenantOf(--next)) > 0;
        if (theirs && !visit(next)) return;
      }
    }
  }
}

// After a salvage, the index may also have jobs that are gone, or lack a page's row.
void TenantIndex::IndexSome() {
  uint64_t below = unindexed_below();
  const auto highest = [&](Table table) {
    uint64_t found = 0;
    records_.VisitBelow(table, below, [&](uint64_t id) { return (found = id) == 0; });
    return found;
  };
  uint64_t listed = highest(Table::kTenants);
  uint64_t stored = highest(Table::kSpecs);
  while (below > 0 && records_.budget().Step()) {
    below = std::max(listed, stored);
    const std::string tenant =
        below == stored ? Specs(records_).Fields(below).value_or(v1::JobSpec()).tenant() : "";
    Set(below, tenant);
    if (!tenant.empty()) records_.Put(Table::kTenantPages, PageRow(tenant, PageOf(below)), "");
    if (listed == below) listed = highest(Table::kTenants);
    if (stored == below) stored = highest(Table::kSpecs);
  }
  meta_.SetUnindexedBelow(below);
}

}  // namespace weir::core

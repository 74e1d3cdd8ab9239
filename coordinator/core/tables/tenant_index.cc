#include "coordinator/core/tables/tenant_index.h"

#include <algorithm>
#include <vector>

#include "common/limits.h"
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
      if (const std::string_view tenant = TenantOf(id); !tenant.empty())
        left_.erase({page, std::string(tenant)});
    }
    for (; !left_.empty() && left_.begin()->first == page; left_.erase(left_.begin())) {
      records_.Delete(Table::kTenantPages, PageRow(left_.begin()->second, page));
    }
  }
}

void TenantIndex::Set(uint64_t id, std::string_view tenant) {
  const std::string_view old = TenantOf(id);
  if (old == tenant) return;
  if (!old.empty()) left_.emplace(PageOf(id), old);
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

void TenantIndex::IndexSome() {
  const uint64_t below = unindexed_below();
  if (below == 0) return;
  uint64_t floor = 0;
  std::vector<uint64_t> listed;
  records_.Scan(Table::kTenants, {.end = NumberRow(below), .backwards = true},
                [&](std::string_view row, std::string_view /*tenant*/) {
                  listed.push_back(NumberOf(row));
                  if (listed.size() == kMaxBackgroundSteps) floor = listed.back();
                  return floor == 0;
                });
  size_t steps = 0;
  size_t bytes = 0;
  records_.Scan(Table::kSpecs, {NumberRow(floor), NumberRow(below), /*backwards=*/true},
                [&](std::string_view row, std::string_view spec) {
                  const uint64_t id = NumberOf(row);
                  const std::string tenant = Parse<v1::JobSpec>(spec).tenant();
                  Set(id, tenant);
                  // A salvaged store may have the one row without the other.
                  if (!tenant.empty())
                    records_.Put(Table::kTenantPages, PageRow(tenant, PageOf(id)), "");
                  bytes += spec.size();
                  if (++steps < kMaxBackgroundSteps && bytes < kMaxBackgroundBytes) return true;
                  floor = id;
                  return false;
                });
  for (const uint64_t id : listed) {
    if (id >= floor && !records_.Has(Table::kSpecs, id)) Set(id, "");
  }
  meta_.SetUnindexedBelow(floor);
}

}  // namespace weir::core

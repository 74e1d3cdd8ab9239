#pragma once

#include <string>

#include "coordinator/core/tables/records.h"
#include "coordinator/core/tables/retention.h"

namespace weir::core {

// A *guest* is a tenant whose confined key was answered with another tenant's job, because their
// type shares its keys. It may learn how that job ends. Guests are only on the disk, and outlast
// their job.
class Guests {
 public:
  Guests(Records& records, Retention& retention) : records_(records), retention_(retention) {}

  bool Has(uint64_t job_id, const std::string& tenant) const {
    return records_.Get(Table::kGuests, NumberRow(job_id) + tenant).has_value();
  }
  void Add(uint64_t job_id, const std::string& type, const std::string& tenant) {
    if (Has(job_id, tenant)) return;
    records_.Put(Table::kGuests, NumberRow(job_id) + tenant, "");
    retention_.List(type, Retention::Kind::kGuests).add_rows(NumberRow(job_id) + tenant);
  }
  // Deletes a listed row, or lists it again if its job is still there.
  void Sweep(const std::string& type, const std::string& row) {
    if (!records_.Has(Table::kSpecs, NumberOf(row))) return records_.Delete(Table::kGuests, row);
    retention_.List(type, Retention::Kind::kGuests).add_rows(row);
  }

 private:
  Records& records_;
  Retention& retention_;
};

}  // namespace weir::core

#include "coordinator/core/tables/bucket_states.h"

#include "coordinator/core/tables/records.h"
#include "weir/store/records.pb.h"

namespace weir::core {

void BucketStates::Load(
    absl::FunctionRef<bool(const std::string& pool, const std::string& key, const BucketState&)>
        keep) {
  records_.Scan(Table::kBuckets, {}, [&](std::string_view row, std::string_view value) {
    const auto [pool, key] = SplitRow(row);
    const auto record = Parse<store::BucketRecord>(value);
    const BucketState state{std::chrono::nanoseconds(record.refilled_at()),
                            TimeFromMicros(record.open_until()), record.asked(),
                            record.working_limit()};
    if (!keep(pool, key, state)) records_.Delete(Table::kBuckets, row);
    return true;
  });
}

void BucketStates::Set(const std::string& pool, const std::string& key, const BucketState& state) {
  if (state == BucketState()) return records_.Delete(Table::kBuckets, ScopedRow(pool, key));
  store::BucketRecord record;
  record.set_refilled_at(state.refilled_at.count());
  record.set_open_until(ToMicros(state.open_until));
  record.set_asked(state.asked);
  record.set_working_limit(state.lowered_limit);
  records_.Write(Table::kBuckets, ScopedRow(pool, key), record);
}

}  // namespace weir::core

#include "coordinator/core/tables/meta.h"

#include <algorithm>
#include <string>
#include <utility>

namespace weir::core {

void Meta::Load(Now host, const JournalTime& journal) {
  row_ = records_.Read<store::Meta>(Table::kMeta, kMetaRow).value_or(store::Meta());

  // Only the wall clock knows how long the coordinator was down. If it has stepped back, no time
  // has passed; so a stored wait is never longer than it was meant to be.
  const Duration down = std::max(Duration::zero(), host.wall - WallTime(Duration(row_.wall())));
  const Time stored = TimeFromMicros(row_.time());
  const Time resumed = journal.ahead ? host.steady + *journal.ahead : stored + down;
  ahead_of_steady_ = std::max({resumed, stored, journal.last}) - host.steady;
  SetTime(host);
  started_at_ = now_;

  if (const auto restored = records_.Get(Table::kMeta, kRestoredRow)) {
    restore_wait_ = Duration(NumberOf(*restored));
    // The lost commits may have issued ids and tokens. No coordinator issues one a microsecond, so
    // none has overtaken the wall clock.
    const uint64_t floor = std::max(host.wall.time_since_epoch().count(), row_.wall());
    row_.set_last_job_id(std::max(row_.last_job_id(), floor));
    row_.set_last_token(std::max(row_.last_token(), floor));
    if (row_.last_link() != 0) row_.set_last_link(std::max(row_.last_link(), floor));
    changed_ = true;
  }
  last_token_ = row_.last_token();
}

void Meta::LoadUrlSecret(std::string_view fresh) {
  if (!records_.Get(Table::kMeta, kUrlSecretRow)) records_.Put(Table::kMeta, kUrlSecretRow, fresh);
  url_tokens_.emplace(records_.Get(Table::kMeta, kUrlSecretRow).value());
}

void Meta::Flush() {
  if (!std::exchange(changed_, false) && !records_.HasChanges()) return;
  row_.set_time(ToMicros(now_));
  row_.set_wall(wall_.time_since_epoch().count());
  records_.Write(Table::kMeta, kMetaRow, row_);
}

void Meta::SetTime(Now host) {
  now_ = host.steady + ahead_of_steady_;
  wall_ = host.wall;
  // Following only real steps keeps a stored time's wall form the same from one reading to the
  // next.
  const Duration ahead = host.wall.time_since_epoch() - now_.time_since_epoch();
  if (std::chrono::abs(ahead - wall_ahead_) <= std::chrono::seconds(1)) return;
  wall_ahead_ = ahead;
  changed_ = true;  // Or the next start would take the step for downtime.
}

uint64_t Meta::NewJobId() {
  changed_ = true;
  row_.set_last_job_id(row_.last_job_id() + 1);
  return row_.last_job_id();
}

uint64_t Meta::NewToken() {
  ReserveTokens(1);
  return ++last_token_;
}

uint64_t Meta::ReserveTokens(uint64_t count) {
  changed_ = true;
  row_.set_last_token(std::max(row_.last_token(), last_token_ + count));
  return row_.last_token();
}

uint64_t Meta::NewLinks(uint32_t count) {
  changed_ = true;
  row_.set_last_link(row_.last_link() + count);
  return row_.last_link() - count + 1;
}

uint64_t Meta::NewExpirySerial() {
  changed_ = true;
  row_.set_last_expiry(row_.last_expiry() + 1);
  return row_.last_expiry();
}

void Meta::AskForPurge() {
  const uint64_t purges = NumberOf(records_.Get(Table::kMeta, kPurgesRow).value_or(""));
  records_.Put(Table::kMeta, kPurgesRow, NumberRow(purges + 1));
}

void Meta::SetUnindexedBelow(uint64_t id) {
  changed_ = true;
  row_.set_unindexed_below(id);
}

void Meta::SetStoredLease(Duration lease) {
  if (lease == stored_lease()) return;
  changed_ = true;
  row_.set_stored_lease(lease.count());
}

void Meta::StartRestoreWait(Duration least) {
  restore_wait_ = std::max(least, restore_wait_.value());
  grants_resume_at_ = now_ + *restore_wait_;
  records_.Put(Table::kMeta, kRestoredRow, NumberRow(restore_wait_->count()));
}

void Meta::EndRestoreWait() {
  restore_wait_.reset();
  grants_resume_at_.reset();
  records_.Delete(Table::kMeta, kRestoredRow);
}

}  // namespace weir::core

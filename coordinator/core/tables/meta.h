#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "common/clock.h"
#include "coordinator/core/tables/now.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/core/tables/url_tokens.h"
#include "weir/store/records.pb.h"

namespace weir::core {

// What there is only one of: the coordinator's clock, the counters and the stored
// lease. Ids, tokens and the clock only ever rise, across restarts too.
class Meta {
 public:
  explicit Meta(Records& records) : records_(records) {}

  void Load(Now host, const JournalTime& journal = {});
  // Stores `fresh` as the secret, unless there is one.
  void LoadUrlSecret(std::string_view fresh);
  const UrlTokens& url_tokens() const { return url_tokens_.value(); }
  // Stores whatever has changed here, and the clock too if anything at all is to be committed.
  void Flush();

  // The coordinator's own clock. It follows the host's steady clock, and so never steps.
  void SetTime(Now host);
  const Time& now() const { return now_; }
  Duration ahead_of_steady() const { return ahead_of_steady_; }
  Time started_at() const { return started_at_; }
  WallTime ToWall(Time time) const { return WallTime(time.time_since_epoch() + wall_ahead_); }
  Time FromWall(WallTime time) const { return Time(time.time_since_epoch() - wall_ahead_); }
  Time ToSteady(Time time) const { return time == kNever ? kNever : time - ahead_of_steady_; }

  // Holders' requests take their ids from the same series as jobs, so that ids give both an age.
  uint64_t NewJobId();
  uint64_t NewToken();
  uint64_t last_token() const { return last_token_; }
  // No restart will use the next `count` again. Returns the last of them.
  uint64_t ReserveTokens(uint64_t count);
  // The first of `count` in a row.
  uint64_t NewLinks(uint32_t count);
  uint64_t NewExpirySerial();
  // Has every replica rewrite its files.
  void AskForPurge();
  uint64_t last_job_id() const { return row_.last_job_id(); }

  // Jobs with lower ids may be missing from the TenantIndex.
  uint64_t unindexed_below() const { return row_.unindexed_below(); }
  void SetUnindexedBelow(uint64_t id);

  // The longest lease that any worker may be relying on. Workers keeps it so.
  Duration stored_lease() const { return Duration(row_.stored_lease()); }
  void SetStoredLease(Duration lease);

  // After a restore, commits may have been lost, and with them grants whose work still runs.
  // Nothing is granted for this long, counted afresh from each start so that no clock step can
  // shorten it. Empty if the store was not restored, or the wait is over.
  std::optional<Duration> restore_wait() const { return restore_wait_; }
  void StartRestoreWait(Duration least);
  std::optional<Time> grants_resume_at() const { return grants_resume_at_; }
  void EndRestoreWait();

 private:
  Records& records_;
  store::Meta row_;
  uint64_t last_token_ = 0;
  bool changed_ = false;
  std::optional<UrlTokens> url_tokens_;

  Time now_;
  Time started_at_;
  WallTime wall_;
  Duration ahead_of_steady_{};
  Duration wall_ahead_{};

  std::optional<Duration> restore_wait_;
  std::optional<Time> grants_resume_at_;
};

}  // namespace weir::core

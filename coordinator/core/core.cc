#include "coordinator/core/core.h"

#include <algorithm>

#include "common/limits.h"
#include "coordinator/core/admin.h"
#include "coordinator/core/callers.h"
#include "coordinator/core/explain.h"
#include "coordinator/core/grants.h"
#include "coordinator/core/intake.h"
#include "coordinator/core/jobs.h"
#include "coordinator/core/keys.h"
#include "coordinator/core/queries.h"
#include "coordinator/core/state.h"
#include "coordinator/core/stats.h"
#include "coordinator/core/workers.h"

namespace weir::core {
namespace {

absl::Status CheckFormat(Records& records) {
  const std::string current = std::to_string(kFormatVersion);
  const std::optional<std::string_view> stored = records.Get(Table::kMeta, kFormatRow);
  if (!stored) records.Put(Table::kMeta, kFormatRow, current);
  if (!stored || *stored == current) return absl::OkStatus();
  return Error(Code::kFailedPrecondition,
               "its format is version {}, and this weir reads up to {}; use a newer weir", *stored,
               current);
}

Duration LongestLinger(const v1::Config& config) {
  Duration longest{};
  for (const auto& [name, pool] : config.pools()) {
    longest = std::max(longest, FromProto(pool.linger()));
    for (const auto& [key, own] : pool.overrides()) {
      longest = std::max(longest, FromProto(own.linger()));
    }
  }
  return longest;
}

// The lost commits may have issued ids, tokens and leases. Like a lease, the wait for those starts
// afresh with each start, so that no clock step can shorten it.
void AllowForLostCommits(State& s, WallTime wall) {
  const std::optional<std::string_view> row = s.records.Get(Table::kMeta, kRestoredRow);
  if (!row) return;
  // No coordinator issues one a microsecond, so none has overtaken the clock.
  const uint64_t floor = std::max(wall.time_since_epoch().count(), s.meta.wall());
  s.meta.set_last_job_id(std::max(s.meta.last_job_id(), floor));
  s.meta.set_last_token(std::max(s.meta.last_token(), floor));

  const Duration lease =
      std::max({Duration(s.meta.promise()), s.Lease(), FromProto(s.config->restart_grace())});
  const Duration wait = std::max(lease + LongestLinger(*s.config), Duration(NumberOf(*row)));
  s.records.Put(Table::kMeta, kRestoredRow, NumberRow(wait.count()));
  s.grants_resume_at = s.now + wait;
  s.Note(Level::kWarn, "the store was restored; nothing is granted until old leases have ended",
         {{"wait", FormatDuration(wait)}});
}

void ResumeGrants(State& s) {
  s.grants_resume_at.reset();
  s.records.Delete(Table::kMeta, kRestoredRow);
  s.Note(Level::kInfo, "leases from before the restore have ended; grants resume", {});
}

absl::Status RestoreJobsAndGrants(State& s) {
  absl::Status status;
  s.records.Scan(Table::kUnfinished, {}, [&](std::string_view row, std::string_view value) {
    const auto record = Parse<store::JobRecord>(value);
    const absl::StatusOr<Lane*> lane = LaneForStored(s, NumberOf(row), record.needs());
    if (lane.ok()) LoadJob(record, AddJob(s, NumberOf(row), **lane));
    status = lane.status();
    return status.ok();
  });
  s.records.Scan(Table::kGrants, {}, [&](std::string_view row, std::string_view value) {
    if (status.ok()) status = RestoreGrant(s, NumberOf(row), Parse<store::GrantRecord>(value));
    return status.ok();
  });
  if (!status.ok()) {
    return Error(Code::kFailedPrecondition, "its unfinished jobs don't fit the config: {}",
                 MessageOf(status));
  }
  s.keys.reserve(s.jobs.size());
  for (const auto& [id, job] : s.jobs) {
    if (job->stage != Stage::kRunning) Place(s, *job);
  }
  return absl::OkStatus();
}

}  // namespace

Core::Core(Disk& disk, const Options& options)
    : state_(std::make_unique<State>(disk, options.seed)) {
  state_->config = options.config;
  state_->debug = options.debug;
}

Core::~Core() = default;

absl::StatusOr<std::unique_ptr<Core>> Core::Open(Disk& disk, const Options& options, Now now) {
  std::unique_ptr<Core> core(new Core(disk, options));
  WEIR_RETURN_IF_ERROR(core->Recover(now));
  return core;
}

absl::Status Core::Recover(Now now) {
  State& s = *state_;
  WEIR_RETURN_IF_ERROR(CheckFormat(s.records));
  s.meta = s.records.Read<store::Meta>(Table::kMeta, kMetaRow).value_or(store::Meta());
  s.overrides =
      s.records.Read<store::Overrides>(Table::kMeta, kOverridesRow).value_or(store::Overrides());

  // Only the wall clock knows how long the coordinator was down. If it has stepped back, no time
  // has passed; so a stored wait is never longer than it was meant to be.
  const Duration down = std::max(Duration::zero(), now.wall - WallTime(Duration(s.meta.wall())));
  offset_ = TimeFromMicros(s.meta.time()) + down - now.steady;
  SetTime(now);
  s.started_at = s.now;

  AllowForLostCommits(s, now.wall);
  Configure(s);
  s.pools.Restore();
  s.retention.Restore();
  s.promise_may_change = true;
  return RestoreJobsAndGrants(s);
}

void Core::SetTime(Now now) {
  State& s = *state_;
  s.now = now.steady + offset_;
  // Following only real steps keeps a stored time's wall form the same from one reading to the
  // next.
  const Duration skew = now.wall.time_since_epoch() - s.now.time_since_epoch();
  if (std::chrono::abs(skew - s.wall_skew) <= std::chrono::seconds(1)) return;
  s.wall_skew = skew;
  // Forces a commit of both clocks, or the next start would take the step for downtime.
  s.records.Write(Table::kMeta, kMetaRow, s.meta);
}

void Core::Apply(Command&& command, Now now) {
  SetTime(now);
  State& s = *state_;
  std::visit(
      [&](auto& request) {
        if constexpr (requires { Handle(s, request); }) {
          s.Reply(command.from, Handle(s, request));
        } else {
          Handle(s, command.from, request);
        }
      },
      command.request);
}

Effects Core::Advance(Now now) {
  SetTime(now);
  State& s = *state_;
  while (Worker* worker = s.leases.PopDue(s.now)) OnLeaseEnd(s, *worker);
  while (Grant* grant = s.grant_timers.PopDue(s.now)) OnGrantTimer(s, *grant);
  for (size_t rows = 0; rows < kMaxScanRows && s.job_timers.Next() <= s.now; ++rows) {
    OnJobTimer(s, *s.job_timers.PopDue(s.now));
  }
  s.pools.Advance();
  if (s.grants_resume_at && *s.grants_resume_at <= s.now) ResumeGrants(s);
  unfinished_round_ = !s.grants_resume_at && !Dispatch(s);
  s.retention.Advance([&](Retention::Kind kind, Duration lifetime, const store::Expiry& expiry) {
    Sweep(s, kind, lifetime, expiry);
  });

  UpdatePromise(s);
  AnswerStats(s);
  if (s.records.HasChanges()) {
    s.meta.set_time(ToMicros(s.now));
    s.meta.set_wall(now.wall.time_since_epoch().count());
    s.records.Write(Table::kMeta, kMetaRow, s.meta);
  }
  for (const Message& message : s.messages) {
    if (const auto stream = s.streams.find(message.to); stream != s.streams.end()) {
      stream->second->outgoing.reset();
    }
  }
  return {s.records.TakeChanges(), std::exchange(s.messages, {}), std::exchange(s.log, {})};
}

Time Core::NextDeadline() const {
  const State& s = *state_;
  const Time next = std::min({unfinished_round_ ? s.now : kNever, s.leases.Next(),
                              s.grant_timers.Next(), s.job_timers.Next(), s.pools.NextDeadline(),
                              s.retention.NextDeadline(), s.grants_resume_at.value_or(kNever)});
  return next == kNever ? kNever : next - offset_;
}

v1::StatsResponse Core::Stats() const { return StatsOf(*state_); }

const ConfigPtr& Core::config() const { return state_->config; }

}  // namespace weir::core

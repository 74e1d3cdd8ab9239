#include "coordinator/core/core.h"

#include <algorithm>
#include <type_traits>

#include "common/limits.h"
#include "coordinator/core/lifecycle/audit.h"
#include "coordinator/core/lifecycle/cancel.h"
#include "coordinator/core/lifecycle/children.h"
#include "coordinator/core/lifecycle/configure.h"
#include "coordinator/core/lifecycle/confinement.h"
#include "coordinator/core/lifecycle/declare.h"
#include "coordinator/core/lifecycle/early.h"
#include "coordinator/core/lifecycle/failure.h"
#include "coordinator/core/lifecycle/finish.h"
#include "coordinator/core/lifecycle/grant.h"
#include "coordinator/core/lifecycle/hold.h"
#include "coordinator/core/lifecycle/lease.h"
#include "coordinator/core/lifecycle/place.h"
#include "coordinator/core/lifecycle/release.h"
#include "coordinator/core/lifecycle/schedule.h"
#include "coordinator/core/lifecycle/start.h"
#include "coordinator/core/lifecycle/submit.h"
#include "coordinator/core/lifecycle/wait.h"
#include "coordinator/core/lifecycle/waiting.h"
#include "coordinator/core/lifecycle/watch.h"
#include "coordinator/core/lifecycle/worker.h"
#include "coordinator/core/remedies.h"
#include "coordinator/core/report/confined_stats.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/listings.h"
#include "coordinator/core/report/pipelines.h"
#include "coordinator/core/report/pool.h"
#include "coordinator/core/report/stats.h"

namespace weir::core {
namespace {

// These commands need both a story and a report.

absl::StatusOr<v1::SetPoolResponse> Execute(Context& c, const Caller& caller,
                                            const v1::SetPoolRequest& request) {
  WEIR_RETURN_IF_ERROR(SetPool(c, caller, request));
  v1::SetPoolResponse response;
  *response.mutable_pool() = StatsOf(c, *c.pools.all().at(request.name()));
  return response;
}

absl::StatusOr<v1::ResetPoolResponse> Execute(Context& c, const Caller& caller,
                                              const v1::ResetPoolRequest& request) {
  WEIR_RETURN_IF_ERROR(ResetPool(c, caller, request));
  v1::ResetPoolResponse response;
  if (const auto pool = c.pools.all().find(request.name()); pool != c.pools.all().end()) {
    *response.mutable_pool() = StatsOf(c, *pool->second);
  }
  return response;
}

void FireTimers(Context& c) {
  for (size_t steps = 0; steps < kMaxScanRows && c.grants.timers.Next() <= c.now(); ++steps) {
    OnGrantTimer(c, *c.grants.timers.PopDue(c.now()));
  }
  for (size_t steps = 0; steps < kMaxScanRows && c.jobs.timers.Next() <= c.now(); ++steps) {
    Job& job = *c.jobs.timers.PopDue(c.now());
    job.IsRunning() || job.progress().ExpiresAt() <= c.now() ? Expire(c, job) : Place(c, job);
  }
}

}  // namespace

Core::Core(std::unique_ptr<Context> context) : context_(std::move(context)) {}

Core::~Core() = default;

absl::StatusOr<std::unique_ptr<Core>> Core::Open(Disk& disk, const Options& options, Now now) {
  auto context = std::make_unique<Context>(disk, options.config, options.seed, options.debug);
  WEIR_RETURN_IF_ERROR(Load(*context, now, options.ahead));
  return std::unique_ptr<Core>(new Core(std::move(context)));
}

void Core::SetTime(Now now) {
  context_->meta.SetTime(now);
  if (!std::exchange(serving_, true)) StartServing(*context_);
}

void Core::SetFreeBytes(uint64_t bytes) { context_->free_bytes = bytes; }

void Core::Apply(Command&& command, Now now) {
  SetTime(now);
  Context& c = *context_;
  const Caller& caller = command.caller;
  std::visit(
      [&]<typename Request>(Request& request) {
        if constexpr (std::is_same_v<Request, v1::StatsRequest>) {
          // Until the round's grants, a pool whose permits have just come back would not look full.
          stats_callers_.emplace_back(command.from, caller);
        } else if constexpr (requires { Read(c, caller.confinement(), request); }) {
          c.out.Reply(command.from, Read(c, caller.confinement(), request));
        } else if constexpr (requires { Execute(c, caller, request); }) {
          c.out.Reply(command.from, Execute(c, caller, request));
        } else if constexpr (requires { Execute(c, command.from, caller, request); }) {
          Execute(c, command.from, caller, request);
        } else {
          Execute(c, command.from, request);
        }
      },
      command.request);
}

std::vector<Message> Core::Advance(Now now) {
  SetTime(now);
  Context& c = *context_;
  AnnounceLease(c);
  EndLeases(c);
  FireTimers(c);
  if (!c.stopping) RunTicks(c);
  SpawnChildren(c);
  AdvanceWaits(c);
  MoveToNewLanes(c);
  c.pools.Advance();
  c.slots.Advance();
  ResumeAfterRestore(c);
  EndEndlessWaits(c);
  SubmitFailures(c);
  grants_left_ = !MakeGrants(c);
  grants_left_ |= SubmitFailures(c);  // Jobs also expire as they come up for a grant.
  TellWatchers(c);
  SweepFinished(c);
  if (!stats_callers_.empty()) AnswerStatsCallers();
  c.waits.Flush();
  c.tenant_index.Flush();
  return c.early.Take({}).messages;
}

bool Core::CanGrantEarly() const { return context_->candidates.AllowAny(); }

bool Core::IsAwaited() const {
  return !context_->candidates.IsBusy() || !context_->out.OnlyConfirms();
}

Effects Core::EndRound() {
  ListCandidates(*context_);
  return context_->TakeEffects();
}

void Core::OnDurable() { context_->candidates.OnDurable(); }

void Core::AnswerStatsCallers() {
  Context& c = *context_;
  const std::vector<Backlog> backlogs = Survey(c);
  const auto whole = std::make_shared<v1::StatsResponse>(StatsOf(c, backlogs, RemedyFor));
  for (const auto& [call, caller] : std::exchange(stats_callers_, {})) {
    if (IsConfined(caller.confinement())) {
      c.out.Reply(call, ConfinedStats(c, caller.confinement(), backlogs, *whole));
    } else {
      c.out.Send<Response>(call, whole);
    }
  }
}

Time Core::NextDeadline() const {
  const Context& c = *context_;
  const bool work_left = grants_left_ || c.lanes.moved_up_to || c.key_records.IsListing() ||
                         c.waits.HasWork() || c.watchers.woken() > 0 ||
                         c.tenant_index.unindexed_below() > 0;
  return c.meta.ToSteady(
      std::min({work_left ? c.now() : kNever, c.workers.NextLeaseEnd(), c.grants.timers.Next(),
                c.jobs.timers.Next(), c.pools.NextDeadline(), c.slots.NextDeadline(),
                c.retention.NextDeadline(), c.audit_log.NextDeadline(), c.requests.NextDeadline(),
                c.waits.timers.Next(), c.stopping ? kNever : c.schedules.NextDeadline(),
                c.doubted.empty() ? kNever : c.doubted.begin()->first, c.check_waits_at,
                c.candidates.NextDeadline(), c.meta.grants_resume_at().value_or(kNever)}));
}

v1::StatsResponse Core::Stats() const { return StatsOf(*context_, Survey(*context_), RemedyFor); }

const ConfigPtr& Core::config() const { return context_->config; }

const ConfigPtr& Core::config_file() const { return context_->config_file; }

Duration Core::ahead() const { return context_->meta.ahead_of_steady(); }

}  // namespace weir::core

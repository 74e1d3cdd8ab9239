#include "coordinator/core/core.h"

#include "coordinator/core/background.h"
#include "coordinator/core/jobs/demand.h"
#include "coordinator/core/operating/control.h"
#include "coordinator/core/operating/read_output.h"
#include "coordinator/core/operating/start.h"
#include "coordinator/core/operating/watch.h"
#include "coordinator/core/remedies.h"
#include "coordinator/core/report/stats.h"
#include "coordinator/core/running/early.h"
#include "coordinator/core/running/lease.h"
#include "coordinator/core/running/store_output.h"
#include "coordinator/core/running/worker.h"
#include "coordinator/core/state/audit.h"
#include "coordinator/core/submitting/submit.h"

namespace weir::core {
namespace {

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

constexpr size_t kVisitsForCommand = 8;

void HangUp(Context& c, CallId from) {
  CancelIfUnwanted(c, c.waiting_calls.Remove(from));
  StopWatching(c, from);
  c.readers.Remove(from);
  EndWorkersStream(c, from);
}

}  // namespace

Core::Core(std::unique_ptr<Context> context) : context_(std::move(context)) {}

Core::~Core() = default;

absl::StatusOr<std::unique_ptr<Core>> Core::Open(Disk& disk, const Options& options, Now now) {
  auto context =
      std::make_unique<Context>(disk, options.config, options.seed, options.debug, options.share);
  context->memory = {.default_limit = options.default_memory, .floors = options.floors};
  WEIR_RETURN_IF_ERROR(Load(*context, now, options.journal_time));
  context->meta.LoadUrlSecret(options.new_url_secret);
  return std::unique_ptr<Core>(new Core(std::move(context)));
}

void Core::SetTime(Now now) {
  context_->meta.SetTime(now);
  if (!std::exchange(serving_, true)) StartServing(*context_);
}

void Core::SetFreeBytes(uint64_t bytes) { context_->free_bytes = bytes; }

void Core::SetUsedMemory(uint64_t bytes) { context_->memory.used = bytes; }

void Core::Apply(Command&& command, Now now) {
  SetTime(now);
  Context& c = *context_;
  const CallId from = command.from;
  const Caller& caller = command.caller;
  c.budget.Visit(kVisitsForCommand);
  c.budget.Allow(c.share);
  std::visit(Overloaded{
                 [&](Submit& request) { SubmitJobs(c, from, caller, request); },
                 [&](const Call& call) { call.handler(c, from, caller, *call.request); },
                 [&](const Connect& request) { ConnectWorker(c, from, caller, request); },
                 [&](Acknowledge& request) { TakeAcks(c, from, request); },
                 [&](const Renew& request) { RenewLease(c, from, request); },
                 [&](const Reports& request) { TakeReports(c, from, request); },
                 [&](const Watch& request) { WatchJobs(c, from, caller, request); },
                 [&](const Written& request) { NoteWritten(c, from, request); },
                 [&](const Emitting& request) { NoteEmitting(c, from, request); },
                 [&](const ReadOutput& request) { AskForOutput(c, from, caller, request); },
                 [&](Hangup) { HangUp(c, from); },
                 [&](const Reload& request) { ReloadConfig(c, request); },
                 [&](AuditEvent& event) { Audit(c, caller, std::move(event)); },
                 [&](PrepareStop) { PrepareToStop(c); },
             },
             command.request);
}

std::vector<Message> Core::Advance(Now now) {
  SetTime(now);
  Context& c = *context_;
  RunDueTasks(c);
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

Time Core::NextDeadline() const {
  const Context& c = *context_;
  return c.meta.ToSteady(
      std::min({c.grants_left ? c.now() : kNever, NextTaskDue(c), c.candidates.NextDeadline()}));
}

uint64_t Core::Spent() const { return context_->budget.spent(); }

v1::StatsResponse Core::Stats() const {
  context_->budget.Allow(context_->share);
  return StatsOf(*context_, Survey(*context_), RemedyFor);
}

const ConfigPtr& Core::config() const { return context_->config; }

const ConfigPtr& Core::config_file() const { return context_->config_file; }

Duration Core::ahead() const { return context_->meta.ahead_of_steady(); }

}  // namespace weir::core

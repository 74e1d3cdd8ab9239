#include "tests/sim/process.h"

#include <algorithm>
#include <utility>

#include "common/status.h"
#include "coordinator/core/operating/transfers.h"
#include "coordinator/core/state/calls.h"
#include "coordinator/loop/conversation.h"
#include "tests/sim/restart.h"
#include "tests/sim/trace.h"

namespace weir::sim {
namespace {

// Of all the tasks together, each of which takes at least one.
constexpr uint64_t kLargestItem = 250 * kVisitsForRow;

constexpr uint64_t kMemory = 1024 * kMiB;

bool IsRefusalForMemory(const Said& said) {
  if (const auto* status = std::get_if<absl::Status>(&said)) return IsForMemory(MessageOf(*status));
  const auto* response = As<v1::SubmitResponse>(said);
  return response != nullptr &&
         std::ranges::any_of(response->answers(), IsForMemory, &v1::Answer::error);
}

// In the order in which an Outbox delivers them.
std::vector<std::pair<core::CallId, Said>> SaidIn(const std::vector<core::Message>& messages) {
  std::vector<std::pair<core::CallId, Said>> all;
  for (const auto& [to, body] : messages) {
    if (const auto* allowed = std::get_if<core::AllowLease>(&body)) all.emplace_back(to, *allowed);
    if (const auto* work = std::get_if<core::Outgoing>(&body)) {
      all.emplace_back(
          to, std::make_shared<v1::WorkResponse>(core::Parse<v1::WorkResponse>(work->bytes())));
    }
  }
  for (const auto& [to, body] : messages) {
    if (const auto* response = std::get_if<core::Response>(&body)) all.emplace_back(to, *response);
    if (const auto* status = std::get_if<absl::Status>(&body)) all.emplace_back(to, *status);
  }
  std::erase_if(all, [](const auto& one) { return one.first == 0; });
  return all;
}

}  // namespace

// A client, or the checker.
class Process::Caller : public loop::Recipient {
 public:
  explicit Caller(Process& process) : process_(process) {}
  void Respond(core::Response&& response) override {
    process_.CheckSaidEarly(nullptr);
    if (response->GetDescriptor() == v1::WatchResponse::descriptor()) {
      process_.inbox_.Push({id, core::Written{response->ByteSizeLong()}});
    }
    if (answered) answered(response);
  }
  void End(const absl::Status& status) override {
    process_.CheckSaidEarly(nullptr);
    if (answered) answered(status);
  }
  void Dismiss() override {}

  core::CallId id = 0;
  std::function<void(const Said&)> answered;

 private:
  Process& process_;
};

// Does for a Conversation what the gRPC server does.
class Process::Stream : public loop::Recipient {
 public:
  Stream(Process& process, Connection& connection) : process_(process), connection_(connection) {}

  void Open(core::CallId id, bool holder, std::optional<v1::PermitSpec> permit) {
    conversation_.emplace(process_.inbox_, id, holder, core::Caller(), process_.setting_.cluster);
    connection_.to_coordinator = [this, permit = std::move(permit)](v1::WorkRequest request) {
      process_.WhenAwake([this, permit, request = std::move(request)]() mutable {
        conversation_->Receive(std::move(request), permit);
        Pump();
      });
    };
    connection_.worker_hung_up = [this] {
      process_.WhenAwake([this] {
        conversation_->End(absl::CancelledError());
        Pump();
      });
    };
  }

  void Send(core::Outgoing&& response) override {
    if (!process_.announcing_) {
      const auto work = core::Parse<v1::WorkResponse>(response.bytes());
      process_.CheckSaidEarly(&work);
    }
    conversation_->Respond(std::move(response));
    Pump();
  }

  void Allow(core::AllowLease allowed) override {
    process_.CheckSaidEarly(nullptr);
    conversation_->Allow(allowed);
    Pump();
  }
  void Confirm(core::Renewed renewed) override {
    conversation_->Confirm(renewed);
    Pump();
  }
  std::optional<core::Renewed> Unanswered() override { return conversation_->unanswered(); }
  void End(const absl::Status& status) override {
    process_.CheckSaidEarly(nullptr);
    conversation_->End(status);
    Pump();
  }
  // The outbox dismisses in no fixed order, so the Pump comes later.
  void Dismiss() override { conversation_->End(absl::OkStatus()); }

  void Pump() {
    if (!process_.alive_ || finished_) return;
    process_.Wake();
    while (const std::optional<core::Outgoing> next = conversation_->TakeResponse()) {
      connection_.down.Send(
          [this, response = core::Parse<v1::WorkResponse>(next->bytes())]() mutable {
            connection_.to_worker(std::move(response));
          });
    }
    if (conversation_->ending()) Finish(*conversation_->ending());
  }

  void Finish(const absl::Status& status) {
    if (std::exchange(finished_, true)) return;
    connection_.down.Send([this, status] { connection_.coordinator_hung_up(status); });
  }

 private:
  Process& process_;
  Connection& connection_;
  std::optional<loop::Conversation> conversation_;
  bool finished_ = false;
};

Process::Process(Setting& setting, Site& site, const core::JournalTime& time)
    : setting_(setting), site_(site) {
  loop::Machine& machine = *this;
  loop_.emplace(machine, site.disk, inbox_, outbox_);
  checkers_call_ = outbox_.Add(std::make_shared<Caller>(*this));
  if (world_.tracing()) world_.Trace("start with {}", starting_with_->ShortDebugString());
  const uint64_t seed = world_.Below(UINT32_MAX);
  const absl::Status opened = loop_->Open({.config = starting_with_,
                                           .seed = seed,
                                           .debug = seed % 8 == 0,
                                           .journal_time = time,
                                           .default_memory = kMemory,
                                           .share = setting.share,
                                           .floors = kFloors});
  Require(opened.ok(), Rule::kNothingLost, "the coordinator won't start: {}", opened.ToString());
  budget_.emplace(loop_->core(), site.disk, setting.share, kLargestItem);
  if (std::optional<core::Command> watch = checker_.Watch()) {
    Offer(std::move(watch->request), 0, watch->caller);
  }
  if (setting.sweeps) Sweep({});
}

Process::~Process() = default;

core::CallId Process::Offer(Request request, size_t bytes, core::Caller from,
                            std::function<void(const Said&)> answered,
                            std::vector<v1::JobSpec> jobs) {
  const auto caller = std::make_shared<Caller>(*this);
  caller->answered = std::move(answered);
  caller->id = outbox_.Add(caller);
  if (!jobs.empty()) submitted_[caller->id] = std::move(jobs);
  if (absl::IsResourceExhausted(
          inbox_.Offer({caller->id, std::move(request.body), std::move(from)}, bytes))) {
    world_.Count("calls refused by a full inbox");
  }
  Wake();
  return caller->id;
}

void Process::Sweep(store::BlobRecords deleted) {
  inbox_.Push({outbox_.Add(std::make_shared<Caller>(*this)),
               core::CallTo<core::SweepBlobs>(std::move(deleted))});
  Wake();
}

void Process::Accept(Connection& connection, bool holder, std::optional<v1::PermitSpec> permit) {
  const auto stream = std::make_shared<Stream>(*this, connection);
  stream->Open(outbox_.Add(stream), holder, std::move(permit));
  streams_.push_back(stream);
}

void Process::WhenAwake(std::function<void()> event) {
  if (world_.now() >= site_.frozen_until && while_frozen_.empty()) return event();
  while_frozen_.push_back(std::move(event));
  Wake();
}

core::Now Process::Clocks() {
  return {world_.now() + site_.steady_ahead,
          WallTime(world_.now().time_since_epoch() + site_.wall_ahead)};
}

void Process::Run() {
  if (!alive_) return;
  if (world_.now() < site_.frozen_until) {
    steps_ = 1;  // It is not asleep by its own choice.
    return alarm_.Set(site_.frozen_until);
  }
  for (; !while_frozen_.empty(); while_frozen_.pop_front()) while_frozen_.front()();
  const std::optional<loop::Loop::Pause> pause = loop_->Run();
  steps_ = 0;
  if (pause) return pause->until == kNever ? void() : alarm_.Set(pause->until - site_.steady_ahead);
  outbox_.DismissAll();
  for (const auto& stream : streams_) stream->Pump();
  End();
  site_.OnStopped();
}

void Process::End() {
  alive_ = false;
  world_.At(world_.now(), [this] { loop_.reset(); });
}

void Process::Kill() {
  for (const auto& stream : streams_) {
    // The other workers hear only silence.
    if (world_.OneIn(2)) stream->Finish(absl::UnavailableError("connection reset"));
  }
  End();
}

void Process::OnStep(core::Core& core, core::Now now) {
  constexpr int kSpinning = 10'000;
  Require(steps_ < kSpinning, Rule::kBounded, "the commit loop never rests");
  Round& shown = open_.emplace(Round{.now = world_.now(),
                                     .wall = now.wall,
                                     .started_with = std::exchange(starting_with_, nullptr),
                                     .slept = steps_++ == 0,
                                     .disk_full = setting_.disk_full,
                                     .memory_full = setting_.memory_full});
  if (setting_.cluster) shown.clock = now.steady + core.ahead();
  core.SetFreeBytes(shown.disk_full ? 0 : UINT64_MAX);
  core.SetUsedMemory(shown.memory_full ? kMemory : 0);
  budget_->AllowAdvance();
  if (deposed_) return;
  budget_->Excuse([&] {
    for (Request& question : checker_.Questions(shown.started_with != nullptr)) {
      if (RequestIn<v1::StatsRequest>(question.body) != nullptr) {
        // As a command it would be answered at the end of this round.
        shown.answers.emplace_back(std::make_shared<v1::StatsResponse>(core.Stats()));
      } else {
        core.Apply({checkers_call_, std::move(question.body)}, now);
      }
    }
  });
}

void Process::OnCommand(const core::Command& command) {
  budget_->AllowCommand(command);
  if (deposed_) return;
  Round& shown = *open_;
  core::Command& copy = shown.commands.emplace_back(command);
  // Its handler takes the value away.
  if (const auto* signal = RequestIn<v1::SendSignalRequest>(command.request))
    std::get<core::Call>(copy.request).request = std::make_shared<v1::SendSignalRequest>(*signal);
  shown.submitted.insert(submitted_.extract(command.from));
  const auto jobs = shown.submitted.find(command.from);
  checker_.Asked(command,
                 jobs != shown.submitted.end() ? jobs->second : std::vector<v1::JobSpec>());
  if (world_.tracing()) TraceCommand(world_, shown, command);
}

void Process::StartCommit(core::Effects& effects) {
  world_.Count("rounds");
  const std::string over = budget_->EndRound(effects.changes);
  Require(over.empty(), Rule::kBounded, "{}", over);
  budget_->Excuse([&] {
    const absl::Status kept =
        world_.checks_invariants ? core().CheckInvariants() : absl::OkStatus();
    Require(kept.ok(), Rule::kInvariant, "{}", MessageOf(kept));
    CheckRestartKnows(site_.disk, setting_.config_file, Clocks(), std::exchange(left_early_, {}));
  });
  to_say_ = SaidIn(effects.messages);
  ended_ = std::exchange(open_, std::nullopt);
  ended_->wrote = !std::ranges::all_of(effects.changes, &core::Rows::empty);
  ended_->work_left = core().NextDeadline() <= Clocks().steady;
  if (ended_->work_left) world_.Count("rounds that left work");
  ended_->wrote || (setting_.cluster && !effects.messages.empty()) ? site_.Store(effects)
                                                                   : Announce();
}

std::vector<core::Message> Process::AnswersToHeartbeats() {
  std::vector<core::Message> answers = outbox_.AnswersToHeartbeats();
  std::ranges::sort(answers, {}, &core::Message::to);  // They come in no fixed order.
  return answers;
}

void Process::Renew(std::vector<core::Message> answers) {
  if (!answers.empty()) world_.Count("renewals without a commit");
  outbox_.Deliver(std::move(answers));
}

void Process::Close() {
  if (!std::exchange(closed_, true)) inbox_.Close();
  Wake();
}

void Process::Land() {
  Announce();
  steps_ = 1;
  Wake();
}

void Process::Fail() {
  loop_->OnCommitted(/*durable=*/false);
  Wake();
}

void Process::Depose(bool durable) {
  // If it lives, it may yet say all that.
  if (durable && ended_) ShowChecker(/*heard=*/alive_);
  deposed_ = true;
}

void Process::Announce() {
  announcing_ = true;
  loop_->OnCommitted(/*durable=*/true);
  announcing_ = false;
  for (const auto& [to, said] : to_say_) React(said);
  if (!deposed_) ShowChecker(/*heard=*/true);
}

// As the sweeper and the clients do.
void Process::React(const Said& said) {
  if (const auto* dead = As<store::BlobRecords>(said)) {
    world_.After(Latency(world_), [this, deleted = *dead] { alive_ ? Sweep(deleted) : void(); });
  }
  if (const auto* response = As<v1::SubmitResponse>(said)) {
    for (const v1::Answer& answer : response->answers())
      setting_.last_id = std::max(setting_.last_id, answer.id());
  }
}

void Process::ShowChecker(bool heard) {
  Round round = *std::exchange(ended_, std::nullopt);
  for (const auto& [to, said] : to_say_) {
    if (to == checkers_call_) {
      round.answers.push_back(said);
      continue;
    }
    if (heard) checker_.Heard(to, said);
    round.said.emplace(to, said);
    if (!IsRefusalForMemory(said)) continue;
    world_.Count("refusals for memory");
    // Of a round with several steps, only the last is known.
    Require(round.memory_full || checker_.AllowsEarlyGrants(), Rule::kBounded,
            "call {} is refused for memory while there is room", to);
  }
  if (world_.tracing()) TraceMessages(world_, round);
  checker_.Committed(std::move(round));
}

void Process::CheckSaidEarly(const v1::WorkResponse* work) {
  if (announcing_) return;
  Require(work != nullptr && work->confirmed().empty() && work->stops().empty() &&
              work->stored().empty() && checker_.AllowsEarlyGrants(),
          Rule::kNothingLost, "something is said before it is on the disk");
  for (const v1::Grant& grant : work->grants()) {
    world_.Trace("token {} of job {} leaves early", grant.token(), grant.job_id());
    world_.Count(deposed_ ? "early grants of a deposed leader" : "early grants");
    checker_.GrantedEarly(grant, deposed_);
    left_early_.push_back(grant.job_id());
    setting_.on_early_grant();
  }
}

}  // namespace weir::sim

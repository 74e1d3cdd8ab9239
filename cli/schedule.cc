#include "absl/strings/ascii.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/spec_flags.h"
#include "common/status.h"
#include "common/text.h"
#include "common/timetable.h"
#include "weir/client.h"

namespace weir::cli {
namespace {

using ScheduleAction = v1::ControlScheduleRequest;

std::string NextRunsOf(const v1::Schedule& schedule) {
  if (schedule.paused()) return "paused";
  std::vector<WallTime> ticks;
  for (const auto& tick : schedule.next()) ticks.push_back(FromProto(tick));
  return TicksText(schedule.config(), ticks);
}

std::string LastRunOf(const v1::Schedule& schedule) {
  if (!schedule.has_last()) return "-";
  const v1::Answer& last = schedule.last();
  std::string text = fmt::format(
      "{}, job {}", TicksText(schedule.config(), {FromProto(schedule.last_at())}), last.id());
  if (last.state() != v1::Job::STATE_UNSPECIFIED)
    text += " " + Prose(v1::Job::State_Name(last.state()));
  if (last.outcome() == v1::Answer::CREATED) return text;
  return text + " (" + Prose(v1::Answer::Outcome_Name(last.outcome())) + ")";
}

class ScheduleSetCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("name", name_, "The schedule, which is also its job's default key");
    spec_.Declare(flags);
    flags
        .Add("--cron", *config_.mutable_cron(), "Minute, hour, day of month, month and day of week")
        .Add("--zone", *config_.mutable_zone(), "For --cron, like Europe/Rome; the default is UTC")
        .Add("--every", every_, "In place of --cron")
        .Add("--jitter", jitter_, "Delay each job by a random time of up to this")
        .Add("--missed", missed_, "For ticks during downtime or a pause: skip, once or all")
        .Coordinator()
        .Json()
        .Notes(
            "For example: weir schedule set nightly reindex --cron '30 2 * * *' --zone "
            "Europe/Rome");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(*config_.mutable_job(), spec_.Read(/*needs_payload=*/false));
    if (every_) *config_.mutable_every() = ToProto(*every_);
    if (jitter_) *config_.mutable_jitter() = ToProto(*jitter_);
    v1::ScheduleConfig::Missed missed{};
    if (!v1::ScheduleConfig::Missed_Parse(absl::AsciiStrToUpper(missed_), &missed)) {
      return Invalid("--missed: {} is not one of skip, once and all", Quote(missed_));
    }
    config_.set_missed(missed);
    WEIR_ASSIGN_OR_RETURN(const v1::Schedule schedule,
                          Client(globals.endpoint).SetSchedule(name_, config_));
    PrintAs(globals.json, schedule,
            fmt::format("schedule {} is set; next: {}", name_, NextRunsOf(schedule)));
    return 0;
  }

  std::string name_;
  SpecFlags spec_;
  v1::ScheduleConfig config_;
  std::optional<Duration> every_, jitter_;
  std::string missed_ = "once";
};

class ScheduleListCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Coordinator().Json().Notes("Times are in each schedule's own zone.");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const auto schedules, Client(globals.endpoint).ListSchedules());
    Rows rows = {{"SCHEDULE", "WHEN", "TYPE", "LAST", "NEXT"}};
    for (const v1::Schedule& schedule : schedules) {
      if (globals.json) PrintJson(schedule);
      rows.push_back({schedule.name(), TimingOf(schedule.config()), schedule.config().job().type(),
                      LastRunOf(schedule), NextRunsOf(schedule)});
    }
    if (globals.json) return 0;
    schedules.empty() ? PrintLine("no schedules") : PrintTable(rows);
    for (const v1::Schedule& schedule : schedules) {
      if (!schedule.error().empty())
        PrintLine(schedule.name() + " is failing: " + schedule.error());
    }
    return 0;
  }
};

class ScheduleControlCommand : public Command {
 public:
  explicit ScheduleControlCommand(ScheduleAction::Action action) : action_(action) {}

 private:
  void Declare(Flags& flags) override {
    flags.Require("name", name_, "The schedule").Coordinator().Json();
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const auto response,
                          Client(globals.endpoint).ControlSchedule(name_, action_));
    PrintAs(globals.json, response, Sentence(response));
    return 0;
  }

  std::string Sentence(const v1::ControlScheduleResponse& response) const {
    const v1::Schedule& schedule = response.schedule();
    if (!response.has_schedule()) return "schedule " + name_ + " was removed";
    if (action_ == ScheduleAction::RUN) return SentenceOf(schedule.last());
    if (action_ == ScheduleAction::PAUSE) return "schedule " + name_ + " is paused";
    return fmt::format("schedule {} is {}; next: {}", name_,
                       action_ == ScheduleAction::RESUME ? "resumed" : "the config's again",
                       NextRunsOf(schedule));
  }

  const ScheduleAction::Action action_;
  std::string name_;
};

}  // namespace

std::unique_ptr<Command> NewScheduleList() { return std::make_unique<ScheduleListCommand>(); }
std::unique_ptr<Command> NewScheduleSet() { return std::make_unique<ScheduleSetCommand>(); }
std::unique_ptr<Command> NewSchedulePause() {
  return std::make_unique<ScheduleControlCommand>(ScheduleAction::PAUSE);
}
std::unique_ptr<Command> NewScheduleRemove() {
  return std::make_unique<ScheduleControlCommand>(ScheduleAction::REMOVE);
}
std::unique_ptr<Command> NewScheduleResume() {
  return std::make_unique<ScheduleControlCommand>(ScheduleAction::RESUME);
}
std::unique_ptr<Command> NewScheduleRun() {
  return std::make_unique<ScheduleControlCommand>(ScheduleAction::RUN);
}

}  // namespace weir::cli

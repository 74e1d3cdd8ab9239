#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <map>
#include <type_traits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "cli/command.h"
#include "cli/output.h"
#include "common/log.h"
#include "common/status.h"
#include "common/text.h"
#include "common/version.h"
#include "coordinator/cluster/diagnosis.h"

namespace weir::cli {
namespace {

constexpr int kUsageError = 2;

struct Entry {
  const char* group;
  const char* parent;
  const char* name;
  std::unique_ptr<Command> (*make)();
  const char* summary;
};

constexpr auto kCommands = std::to_array<Entry>({
    {"Processes", "", "dev", NewDev, "Run a coordinator, workers and a watcher in one process"},
    {"Processes", "", "coordinator", NewCoordinator, "Run the coordinator"},
    {"Processes", "", "worker", NewWorker, "Run jobs"},
    {"Processes", "", "watch", NewWatch,
     "Submit an ingest job for each file that changes in a folder"},
    {"Processes", "", "run", NewRun, "Hold permits while a local command runs"},
    {"Jobs", "", "submit", NewSubmit, "Submit jobs"},
    {"Jobs", "", "fetch", NewFetch, "Fetch a URL within the fleet's limits, and print its body"},
    {"Jobs", "", "wait", NewWait, "Wait for a job, and print its result"},
    {"Jobs", "", "get", NewGet, "Show a job"},
    {"Jobs", "", "list", NewList, "List jobs, newest first"},
    {"Jobs", "", "count", NewCount, "Count jobs"},
    {"Jobs", "", "events", NewEvents, "Print a line whenever a job's state changes"},
    {"Jobs", "", "explain", NewExplain, "Say what a job is waiting for"},
    {"Jobs", "", "logs", NewLogs, "Print the end of a job's log"},
    {"Jobs", "", "output", NewOutput, "Print what a job has emitted, or follow it"},
    {"Jobs", "", "signal", NewSignal, "Send a signal to a job"},
    {"Jobs", "", "cancel", NewCancel, "Cancel a job, or all that match"},
    {"Jobs", "", "retry", NewRetry, "Queue failed jobs again"},
    {"Jobs", "", "delete", NewDelete, "Remove a job, or all that match, for good"},
    {"Jobs", "", "schedule", nullptr, "Submit a job again and again"},
    {"Commands", "schedule", "set", NewScheduleSet, "Add or change a schedule"},
    {"Commands", "schedule", "list", NewScheduleList,
     "List schedules, with their last and next runs"},
    {"Commands", "schedule", "pause", NewSchedulePause, "Stop a schedule's ticks"},
    {"Commands", "schedule", "resume", NewScheduleResume, "Undo a pause"},
    {"Commands", "schedule", "run", NewScheduleRun, "Submit a schedule's job now"},
    {"Commands", "schedule", "remove", NewScheduleRemove, "Undo `weir schedule set`"},
    {"Jobs", "", "job", nullptr, "From inside a job's command: emit, save, spawn and wait"},
    {"Commands", "job", "progress", NewJobProgress, "Say how far this job has come"},
    {"Commands", "job", "emit", NewJobEmit, "Add to this job's output"},
    {"Commands", "job", "checkpoint", NewJobCheckpoint, "Save or print this job's checkpoint"},
    {"Commands", "job", "used", NewJobUsed, "Say how much of a pool's rate this job really used"},
    {"Commands", "job", "spawn", NewJobSpawn, "Add children to wait for once the command exits"},
    {"Commands", "job", "sleep", NewJobSleep, "Sleep once the command exits, and then run again"},
    {"Commands", "job", "wait-for-signal", NewJobWaitForSignal,
     "Wait for a signal once the command exits"},
    {"Commands", "job", "callback-url", NewJobCallbackUrl,
     "Print a URL whose POST signals this job"},
    {"Commands", "job", "results", NewJobResults, "Print the outcomes of this job's last wait"},
    {"Operation", "", "stats", NewStats, "Show pools, types and workers, and what holds jobs up"},
    {"Operation", "", "pause", NewPause, "Stop starting jobs of a pool or a type"},
    {"Operation", "", "resume", NewResume, "Undo a pause"},
    {"Operation", "", "release", NewRelease, "End a grant by its token, to get its permits back"},
    {"Operation", "", "audit", NewAudit, "Show who has changed what, newest first"},
    {"Operation", "", "key", nullptr, "Make an API key"},
    {"Commands", "key", "new", NewKeyNew, "Make an API key, and its entry for the coordinator"},
    {"Operation", "", "backup", NewBackup, "Save everything that a running coordinator has stored"},
    {"Operation", "", "restore", NewRestore, "Make a data folder from a backup"},
    {"Operation", "", "pool", nullptr, "Set or reset a pool's limit or rate"},
    {"Commands", "pool", "set", NewPoolSet,
     "Override the limit or the rate of a pool, or of one key"},
    {"Commands", "pool", "reset", NewPoolReset, "Go back to the config's limit and rate"},
    {"Commands", "pool", "keys", NewPoolKeys, "Show the limits and rates of a pool's keys"},
    {"Operation", "", "cluster", nullptr,
     "Set up and steer coordinators that stand in for each other"},
    {"Commands", "cluster", "init", NewClusterInit, "Make a cluster of one data folder"},
    {"Commands", "cluster", "status", NewClusterStatus,
     "Show the leader, and how far each replica is"},
    {"Commands", "cluster", "step-down", NewClusterStepDown, "Have a standby take the lead"},
    {"Commands", "cluster", "leave", NewClusterLeave,
     "Go back to one coordinator, or forget a replica"},
    {"Operation", "", "config", nullptr, "Check a config file, or show the one in force"},
    {"Commands", "config", "check", NewConfigCheck, "Check a config file, without a coordinator"},
    {"Commands", "config", "show", NewConfigShow, "Print the config in force"},
    {"Commands", "config", "forget", NewConfigForget, "Remove what an app has declared"},
});

template <typename T>
struct Unwrapped {
  using Type = T;
};
template <typename T>
struct Unwrapped<std::optional<T>> {
  using Type = T;
};

// Numbers are not left to CLI11, which reads "010" as 8 and "-1" as a huge id.
template <typename T>
T Read(const std::string& name, const std::string& text) {
  if constexpr (std::is_same_v<T, Duration>) {
    const absl::StatusOr<Duration> duration = ParseDuration(text);
    if (duration.ok()) return *duration;
    throw CLI::ValidationError(name, MessageOf(duration.status()));
  } else if constexpr (std::is_integral_v<T>) {
    if (T number = 0; absl::SimpleAtoi(text, &number)) return number;
    throw CLI::ValidationError(
        name, fmt::format("{} is not a whole number from {} to {}", Quote(text),
                          std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  } else {
    return text;
  }
}

template <typename T>
CLI::Option* AddOption(CLI::App& app, const std::string& name, T& target, const std::string& help) {
  using Value = typename Unwrapped<T>::Type;
  if constexpr (std::is_same_v<T, bool>) {
    return app.add_flag(name, target, help);
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    return app.add_option(name, target, help)->allow_extra_args(!name.starts_with('-'));
  } else {
    const auto take = [&target, name](const std::string& text) {
      target = Read<Value>(name.substr(0, name.find(',')), text);
    };
    CLI::Option* option = app.add_option_function<std::string>(name, take, help);
    if constexpr (std::is_same_v<Value, Duration>) option->type_name("DURATION");
    if constexpr (std::is_integral_v<Value>) option->type_name("N");
    if constexpr (std::is_same_v<T, Duration>) {
      option->default_str(FormatDuration(target));
    } else if constexpr (std::is_same_v<T, Value>) {
      if (target != T()) option->default_str(fmt::format("{}", target));
    }
    return option;
  }
}

void ApplyLogFlags(const CLI::App& app) {
  const CLI::Option* level = app.get_option_no_throw("--log-level");
  if (level == nullptr) return;
  const std::map<std::string, Level> levels = {{"debug", Level::kDebug},
                                               {"info", Level::kInfo},
                                               {"warn", Level::kWarn},
                                               {"error", Level::kError}};
  ConfigureLog(levels.at(level->as<std::string>()),
               app.get_option("--log-format")->as<std::string>() == "json");
}

}  // namespace

template <typename T>
Flags& Flags::Add(const std::string& name, T& target, const std::string& help) {
  AddOption(app_, name, target, help);
  return *this;
}

template <typename T>
Flags& Flags::Require(const std::string& name, T& target, const std::string& help) {
  AddOption(app_, name, target, help)->required();
  return *this;
}

#define WEIR_FLAG_TYPE(T)                                                            \
  template Flags& Flags::Add(const std::string&, std::add_lvalue_reference_t<T>,     \
                             const std::string&);                                    \
  template Flags& Flags::Require(const std::string&, std::add_lvalue_reference_t<T>, \
                                 const std::string&)
WEIR_FLAG_TYPE(bool);
WEIR_FLAG_TYPE(int32_t);
WEIR_FLAG_TYPE(uint32_t);
WEIR_FLAG_TYPE(uint64_t);
WEIR_FLAG_TYPE(Duration);
WEIR_FLAG_TYPE(std::string);
WEIR_FLAG_TYPE(std::vector<std::string>);
WEIR_FLAG_TYPE(std::optional<uint32_t>);
WEIR_FLAG_TYPE(std::optional<uint64_t>);
WEIR_FLAG_TYPE(std::optional<Duration>);
WEIR_FLAG_TYPE(std::optional<std::string>);

Flags& Flags::Coordinator() {
  Endpoint& endpoint = globals_.endpoint;
  const auto add = [&](const char* name, std::string& target, const char* help) {
    return AddOption(app_, name, target, help)->group("Coordinator");
  };
  add("--address", endpoint.address, "HOST:PORT, or a cluster's with commas; also WEIR_ADDRESS");
  add("--api-key", endpoint.api_key, "Also WEIR_API_KEY, which stays out of the shell's history")
      ->default_str("");
  add("--tls-ca", endpoint.tls.ca,
      "Use TLS, and trust this PEM file's authorities; also WEIR_TLS_CA");
  add("--tls-cert", endpoint.tls.cert, "For mutual TLS: a PEM certificate; also WEIR_TLS_CERT");
  add("--tls-key", endpoint.tls.key, "Its PEM key; also WEIR_TLS_KEY");
  return *this;
}

Flags& Flags::Json() { return Add("--json", globals_.json, "Print JSON, one object a line"); }

Flags& Flags::Logs() {
  app_.add_option("--log-level", "The least that is logged")
      ->transform(CLI::IsMember({"debug", "info", "warn", "error"}, CLI::ignore_case))
      ->default_str("info");
  app_.add_option("--log-format", "How logs are written to stderr")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case))
      ->default_str("text");
  return *this;
}

Flags& Flags::Notes(const std::string& text) {
  app_.footer(text);
  return *this;
}

namespace {

int ParseAndRun(std::vector<std::string> arguments) {
  Globals globals;
  // Kept from CLI11, which would take an argument like "[ -f x ]" for a list.
  if (const auto dashes = std::ranges::find(arguments, "--"); dashes != arguments.end()) {
    globals.command_line.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }

  CLI::App root(
      "Weir keeps a burst of jobs from overrunning something scarce, across a whole fleet.",
      "weir");
  root.set_version_flag("--version", std::string("weir ") + Version());
  root.require_subcommand(0, 1);
  Flags(root, globals).Coordinator().Json();
  std::map<const CLI::App*, std::unique_ptr<Command>> commands;
  for (const Entry& entry : kCommands) {
    CLI::App* parent = *entry.parent == '\0' ? &root : root.get_subcommand(entry.parent);
    CLI::App* app = parent->add_subcommand(entry.name, entry.summary)->group(entry.group);
    if (entry.make == nullptr) continue;
    Flags flags(*app, globals);
    (commands[app] = entry.make())->Declare(flags);
  }
  root.footer(R"(To try it: weir dev --watch FOLDER -- sh -c 'wc -w <"$WEIR_FILE"'
Exit codes: 0 for success, 1 if it or its job failed, 2 for flags that cannot be parsed.)");

  try {
    std::ranges::reverse(arguments);
    root.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return root.exit(error) == 0 ? 0 : kUsageError;
  }
  const CLI::App* chosen = &root;
  while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
  if (!commands.contains(chosen)) {
    fmt::print(stderr, "{}", root.help());
    return kUsageError;
  }
  Command& command = *commands[chosen];
  if (!globals.command_line.empty() && !command.TakesCommandLine()) {
    PrintError(fmt::format("{} takes no command after --", chosen->get_name()));
    return kUsageError;
  }
  ApplyLogFlags(*chosen);
  const Exit exit = command.Run(globals);
  if (!exit.ok())
    PrintError(MessageOf(cluster::Diagnosed(globals.endpoint.address, exit.status())));
  return exit.value_or(1);
}

}  // namespace

int Dispatch(std::vector<std::string> arguments) {
  const bool in_job = !arguments.empty() && arguments[0] == "job";
  const std::string words =
      in_job ? absl::StrJoin(arguments.begin() + 1, arguments.end(), " ") : "";
  const int code = ParseAndRun(std::move(arguments));
  if (in_job && code == kUsageError) FailAttempt("it does not take the arguments " + Quote(words));
  return code;
}

}  // namespace weir::cli

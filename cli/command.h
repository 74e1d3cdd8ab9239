// What a command's file needs in order to declare itself. It hides CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "weir/client.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace weir::cli {

// What any command may be given.
struct Globals {
  Endpoint endpoint;
  bool json = false;
  std::vector<std::string> command_line;  // What follows "--".
};

// A name without dashes is a positional argument, and in a list the first name is the main one.
class Flags {
 public:
  Flags(CLI::App& app, Globals& globals) : app_(app), globals_(globals) {}

  // For the types that flags.cc lists. The value that `target` has now is the default.
  template <typename T>
  Flags& Add(const std::string& name, T& target, const std::string& help);
  template <typename T>
  Flags& Require(const std::string& name, T& target, const std::string& help);

  // How to reach it.
  Flags& Coordinator();
  Flags& Json();
  Flags& Logs();
  // Shown under the flags.
  Flags& Notes(const std::string& text);

 private:
  CLI::App& app_;
  Globals& globals_;
};

// An exit code, or an error to print.
using Exit = absl::StatusOr<int>;

class Command {
 public:
  virtual ~Command() = default;

  virtual void Declare(Flags& flags) = 0;
  virtual bool TakesCommandLine() const { return false; }
  virtual Exit Run(const Globals& globals) = 0;
};

// Most are in the file of their name.
std::unique_ptr<Command> NewAudit();
std::unique_ptr<Command> NewBackup();
std::unique_ptr<Command> NewCancel();
std::unique_ptr<Command> NewClusterInit();
std::unique_ptr<Command> NewClusterLeave();
std::unique_ptr<Command> NewClusterStatus();
std::unique_ptr<Command> NewClusterStepDown();
std::unique_ptr<Command> NewConfigCheck();
std::unique_ptr<Command> NewConfigShow();
std::unique_ptr<Command> NewConfigForget();
std::unique_ptr<Command> NewCoordinator();
std::unique_ptr<Command> NewCount();
std::unique_ptr<Command> NewDelete();
std::unique_ptr<Command> NewDev();
std::unique_ptr<Command> NewEvents();
std::unique_ptr<Command> NewExplain();
std::unique_ptr<Command> NewFetch();
std::unique_ptr<Command> NewGet();
std::unique_ptr<Command> NewJobCallbackUrl();
std::unique_ptr<Command> NewJobCheckpoint();
std::unique_ptr<Command> NewJobEmit();
std::unique_ptr<Command> NewJobProgress();
std::unique_ptr<Command> NewJobResults();
std::unique_ptr<Command> NewJobSleep();
std::unique_ptr<Command> NewJobSpawn();
std::unique_ptr<Command> NewJobUsed();
std::unique_ptr<Command> NewJobWaitForSignal();
std::unique_ptr<Command> NewKeyNew();
std::unique_ptr<Command> NewList();
std::unique_ptr<Command> NewLogs();
std::unique_ptr<Command> NewOutput();
std::unique_ptr<Command> NewPause();
std::unique_ptr<Command> NewPoolKeys();
std::unique_ptr<Command> NewPoolReset();
std::unique_ptr<Command> NewPoolSet();
std::unique_ptr<Command> NewRelease();
std::unique_ptr<Command> NewResume();
std::unique_ptr<Command> NewRestore();
std::unique_ptr<Command> NewRetry();
std::unique_ptr<Command> NewRun();
std::unique_ptr<Command> NewScheduleList();
std::unique_ptr<Command> NewSchedulePause();
std::unique_ptr<Command> NewScheduleRemove();
std::unique_ptr<Command> NewScheduleResume();
std::unique_ptr<Command> NewScheduleRun();
std::unique_ptr<Command> NewScheduleSet();
std::unique_ptr<Command> NewSignal();
std::unique_ptr<Command> NewStats();
std::unique_ptr<Command> NewSubmit();
std::unique_ptr<Command> NewWait();
std::unique_ptr<Command> NewWatch();
std::unique_ptr<Command> NewWorker();

// Tells the worker, if this runs inside a job's command, that the attempt must not succeed.
void FailAttempt(const std::string& error);

// Parses the arguments, and runs the command that they name.
int Dispatch(std::vector<std::string> arguments);

}  // namespace weir::cli

// What the commands under `weir job` share.
#pragma once

#include "cli/command.h"
#include "cli/output.h"
#include "common/status.h"
#include "worker/exec/control.h"

namespace weir::cli {

// An error fails the attempt.
class JobCommand : public Command {
 protected:
  static Exit Tell(const local::Request& request, Spool value = {}) {
    WEIR_RETURN_IF_ERROR(AskWorker(request, value).status());
    return 0;
  }

 private:
  // An error has a code of its own, because 1 only means that there is nothing to print.
  static constexpr int kJobError = 2;

  virtual Exit RunInJob(const Globals& globals) = 0;

  Exit Run(const Globals& globals) final {
    Exit exit = RunInJob(globals);
    if (exit.ok()) return exit;
    PrintError(MessageOf(exit.status()));
    FailAttempt(MessageOf(exit.status()));
    return kJobError;
  }
};

}  // namespace weir::cli

#include "cli/command.h"
#include "cli/signals.h"
#include "cli/watching.h"
#include "common/status.h"

namespace weir::cli {
namespace {

class WatchCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("folder", options_.folder, "The folder, with everything below it")
        .Add("--type", options_.type,
             "The job type, so that the folder can have a handler of its own");
    DeclareWatchFlags(flags, options_);
    flags.Coordinator().Json().Logs().Notes(
        "The files are handled by: weir worker --type TYPE -- CMD");
  }

  Exit Run(const Globals& globals) override {
    const std::stop_token stop = Signals().StopOnNext();
    return WatchAndPrint(Client(globals.endpoint), options_, globals.json, stop);
  }

  WatchOptions options_;
};

}  // namespace

std::unique_ptr<Command> NewWatch() { return std::make_unique<WatchCommand>(); }

}  // namespace weir::cli

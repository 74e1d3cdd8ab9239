#include "cli/command.h"
#include "cli/output.h"
#include "common/status.h"

namespace weir::cli {
namespace {

class ReleaseCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("token", token_, "The grant, a job's or a holder's")
        .Add("--force", force_,
             "Take its permits back now; if its work is still running, the limit is exceeded")
        .Coordinator()
        .Json()
        .Notes(
            R"(Its work is told to stop, a running job is cancelled, and the permits come back once the work
has ended. `weir stats` and `weir explain` show holders' tokens, and the dashboard shows all.)");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const auto grant, Client(globals.endpoint).Release(token_, force_));
    PrintAs(globals.json, grant, WhatBecameOf(grant));
    return 0;
  }

  std::string WhatBecameOf(const v1::ReleaseResponse& grant) const {
    if (force_) return fmt::format("the permits of token {} are back", token_);
    if (grant.worker().empty()) {
      return fmt::format("token {} only lingers; --force takes its permits back now", token_);
    }
    return fmt::format("{} was told to stop{}; the permits come back when it has", grant.worker(),
                       grant.job_id() == 0 ? "" : fmt::format(" job {}", grant.job_id()));
  }

  uint64_t token_ = 0;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> NewRelease() { return std::make_unique<ReleaseCommand>(); }

}  // namespace weir::cli

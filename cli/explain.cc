#include "cli/command.h"
#include "cli/output.h"
#include "common/status.h"
#include "coordinator/cluster/diagnosis.h"

namespace weir::cli {
namespace {

class ExplainCommand : public Command {
  void Declare(Flags& flags) override { flags.Require("id", id_, "The job").Coordinator().Json(); }

  Exit Run(const Globals& globals) override {
    const std::jthread warner = cluster::WarnWhileWaiting(globals.endpoint.address, PrintError);
    WEIR_ASSIGN_OR_RETURN(const v1::ExplainResponse response,
                          Client(globals.endpoint).Explain(id_));
    if (globals.json) {
      PrintJson(response);
    } else {
      for (const std::string& reason : response.reasons()) PrintLine(reason);
    }
    return 0;
  }

  uint64_t id_ = 0;
};

}  // namespace

std::unique_ptr<Command> NewExplain() { return std::make_unique<ExplainCommand>(); }

}  // namespace weir::cli

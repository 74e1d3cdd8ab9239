#include "cli/command.h"
#include "cli/output.h"
#include "common/proto_json.h"
#include "common/status.h"

namespace weir::cli {
namespace {

class ConfigShowCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Coordinator().Notes(
        "It prints JSON: the config file, on top of what apps have declared. `weir schedule list` "
        "has "
        "the\nschedules.");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const auto coordinator, Client(globals.endpoint).GetCoordinator());
    if (!coordinator.has_config())
      return absl::PermissionDeniedError("a confined API key can't read the config");
    PrintResult(ToPayload(coordinator.config()), /*more=*/true);
    return 0;
  }
};

class ConfigForgetCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--type", types_, "A type, with its schedules")
        .Add("--pool", pools_, "A pool")
        .Coordinator()
        .Notes(
            "Use it once a task has left your code. A worker that still has it declares it again.");
  }

  Exit Run(const Globals& globals) override {
    if (types_.empty() && pools_.empty()) return Invalid("give --type or --pool");
    v1::DeclareRequest request;
    request.mutable_forget_types()->Add(types_.begin(), types_.end());
    request.mutable_forget_pools()->Add(pools_.begin(), pools_.end());
    WEIR_RETURN_IF_ERROR(Client(globals.endpoint).Declare(request).status());
    PrintLine("forgotten");
    return 0;
  }

  std::vector<std::string> types_, pools_;
};

}  // namespace

std::unique_ptr<Command> NewConfigShow() { return std::make_unique<ConfigShowCommand>(); }
std::unique_ptr<Command> NewConfigForget() { return std::make_unique<ConfigForgetCommand>(); }

}  // namespace weir::cli

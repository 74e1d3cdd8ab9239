#include "cli/command.h"
#include "cli/filter.h"
#include "cli/output.h"
#include "common/status.h"

namespace weir::cli {
namespace {

class CountCommand : public Command {
  void Declare(Flags& flags) override {
    filter_.Declare(flags);
    flags.Coordinator().Json().Notes("It prints the number alone. --json also has it by state.");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const v1::Filter filter, filter_.Read());
    WEIR_ASSIGN_OR_RETURN(const v1::CountResponse count, Client(globals.endpoint).Count(filter));
    PrintAs(globals.json, count, std::to_string(count.count()));
    return 0;
  }

  FilterFlags filter_;
};

}  // namespace

std::unique_ptr<Command> NewCount() { return std::make_unique<CountCommand>(); }

}  // namespace weir::cli

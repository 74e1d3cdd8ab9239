#include "cli/command.h"
#include "cli/filter.h"
#include "cli/listing.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

std::string StateWithReason(const v1::Job& job) {
  const std::string state = v1::Job::State_Name(job.state());
  if (job.blocks_sequence()) return state + " (blocking)";
  if (job.behind() != 0) return fmt::format("{} (behind {})", state, job.behind());
  if (!job.awaited_signal().empty())
    return fmt::format("{} (for {})", state, Shorten(job.awaited_signal(), 20));
  return state + (job.has_replaced_by() ? " (replaced)" : "");
}

class ListCommand : public Command {
  void Declare(Flags& flags) override {
    filter_.Declare(flags);
    listing_.Declare(flags);
    flags.Coordinator().Json();
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const v1::Filter filter, filter_.Read());
    bool has_tenants = false;
    const auto add = [&](const v1::Job& job) {
      const bool troubled = !job.errors().empty() && job.state() != v1::Job::SUCCEEDED;
      has_tenants |= !job.spec().tenant().empty();
      return listing_.Add(
          globals.json, job,
          {std::to_string(job.id()), job.spec().type(), StateWithReason(job),
           std::to_string(job.attempts()), TimeText(job.submitted_at()),
           ShortenMiddle(job.subject().empty() ? job.spec().key() : job.subject(), 60),
           troubled ? Shorten(CauseIn(job.errors(0).error()), 60) : "", job.spec().tenant()});
    };
    WEIR_RETURN_IF_ERROR(Client(globals.endpoint).List(filter, add));
    if (globals.json) return 0;
    listing_.PrintRows({"ID", "TYPE", "STATE", "ATTEMPTS", "SUBMITTED", "WHAT", "ERROR",
                        has_tenants ? "TENANT" : ""},
                       "no jobs");
    return 0;
  }

  FilterFlags filter_;
  Listing listing_;
};

}  // namespace

std::unique_ptr<Command> NewList() { return std::make_unique<ListCommand>(); }

}  // namespace weir::cli

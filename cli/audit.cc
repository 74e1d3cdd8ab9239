#include "cli/command.h"
#include "cli/listing.h"
#include "common/status.h"

namespace weir::cli {
namespace {

class AuditCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("text", text_, "Only entries that have this, such as a key's name or \"pool gpu\"");
    listing_.Declare(flags);
    flags.Coordinator().Json();
  }

  Exit Run(const Globals& globals) override {
    const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
    const auto add = [&](const v1::AuditEntry& entry) {
      return listing_.Add(
          globals.json, entry,
          {TimeText(entry.at()), or_dash(entry.who()), or_dash(entry.from()), entry.action(),
           entry.what(), entry.jobs() == 0 ? "" : std::to_string(entry.jobs()), entry.tenant()});
    };
    WEIR_RETURN_IF_ERROR(Client(globals.endpoint).ListAudit(text_, add));
    if (globals.json) return 0;
    listing_.PrintRows({"TIME", "WHO", "FROM", "ACTION", "WHAT", "JOBS", "TENANT"}, "no entries");
    return 0;
  }

  std::string text_;
  Listing listing_;
};

}  // namespace

std::unique_ptr<Command> NewAudit() { return std::make_unique<AuditCommand>(); }

}  // namespace weir::cli

#include <algorithm>

#include "cli/command.h"
#include "cli/output.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

class PauseCommand : public Command {
 public:
  explicit PauseCommand(bool paused) : paused_(paused) {}

 private:
  void Declare(Flags& flags) override {
    flags.Add("--pool", pool_, "A pool")
        .Add("--type", type_, "A job type")
        .Coordinator()
        .Json()
        .Notes(
            "During a pause running jobs go on, and submissions are taken. It outlasts restarts.");
  }

  Exit Run(const Globals& globals) override {
    if (pool_.empty() == type_.empty()) return Invalid("give either --pool NAME or --type NAME");
    const std::string kind = pool_.empty() ? "type" : "pool";
    WEIR_RETURN_IF_ERROR(At("--" + kind, CheckName(pool_ + type_)));
    v1::SetPausedRequest request;
    pool_.empty() ? request.set_type(type_) : request.set_pool(pool_);
    request.set_paused(paused_);
    const Client client(globals.endpoint);
    const absl::StatusOr<v1::StatsResponse> before = client.Stats();
    WEIR_RETURN_IF_ERROR(client.SetPaused(request));
    if (before.ok() && !type_.empty()) WarnIfUnknown(*before);
    PrintAs(globals.json, request,
            fmt::format("{} {} is {}", kind, pool_ + type_, paused_ ? "paused" : "resumed"));
    return 0;
  }

  // It is no error, since a type may be paused ahead of its first job.
  void WarnIfUnknown(const v1::StatsResponse& stats) const {
    std::vector<std::string> known;
    for (const v1::TypeStats& type : stats.types()) known.push_back(type.name());
    if (std::ranges::count(known, type_) > 0) return;
    PrintError(fmt::format("no config, job or worker names the type {}{}", Quote(type_),
                           DidYouMean(type_, known)));
  }

  const bool paused_;
  std::string pool_;
  std::string type_;
};

}  // namespace

std::unique_ptr<Command> NewPause() { return std::make_unique<PauseCommand>(true); }
std::unique_ptr<Command> NewResume() { return std::make_unique<PauseCommand>(false); }

}  // namespace weir::cli

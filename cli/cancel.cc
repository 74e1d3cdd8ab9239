#include "cli/command.h"
#include "cli/filter.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

class CancelCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("id", id_, "One job")
        .Add("--force", force_,
             "Take its permits back now; if it is still running, the limit is exceeded")
        .Add("--all", all_, "Every unfinished job");
    filter_.Declare(flags);
    flags.Add("--yes,-y", yes_, "Don't ask first")
        .Coordinator()
        .Json()
        .Notes(
            "With filters it says how many unfinished jobs match, and asks. It leaves alone what "
            "is "
            "submitted\nafter it counted.");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const v1::Filter filter, filter_.Read());
    WEIR_RETURN_IF_ERROR(CheckOneTarget(id_.has_value(), all_, filter));
    return id_ ? CancelOne(globals) : CancelMany(globals, filter);
  }

  Exit CancelOne(const Globals& globals) const {
    const Client client = Client(globals.endpoint).WithReferences();
    const absl::StatusOr<v1::Job> before = client.Get(*id_);
    if (absl::IsUnavailable(before.status())) return before.status();
    WEIR_ASSIGN_OR_RETURN(const v1::Job job, client.Cancel(*id_, force_));
    const bool too_late = job.state() != v1::Job::CANCELLED && !force_;
    if (too_late && !globals.json)
      return Error(Code::kFailedPrecondition, "too late to cancel: {}", EndingOf(job));
    const bool unblocked =
        before.ok() && before->blocks_sequence() && job.state() == v1::Job::CANCELLED;
    PrintAs(
        globals.json, job,
        unblocked
            ? fmt::format(
                  "job {} had failed, and is now cancelled, so it no longer holds up sequence {}",
                  job.id(), Quote(job.spec().sequence()))
            : EndingOf(job));
    return too_late ? 1 : 0;
  }

  Exit CancelMany(const Globals& globals, const v1::Filter& filter) const {
    if (force_) return Invalid("--force: is for one job");
    WEIR_RETURN_IF_ERROR(filter_.CheckNoneEmpty());
    if (IsFinished(filter.state()))
      return Invalid("--state: only unfinished jobs can be cancelled");
    const Client client(globals.endpoint);
    v1::Filter unfinished = filter;
    unfinished.set_unfinished(true);
    WEIR_ASSIGN_OR_RETURN(const v1::CountResponse count, client.Count(unfinished));
    v1::CancelResponse all;
    if (count.count() == 0) {
      PrintAs(globals.json, all, "no jobs to cancel");
      return 0;
    }
    WEIR_RETURN_IF_ERROR(ConfirmOrNeedYes("cancel", CountText(count), yes_));
    Progress bar("jobs");
    const absl::Status status = client.Cancel(filter, count.start_token(), [&](uint64_t cancelled) {
      all.set_count(all.count() + cancelled);
      bar.Show(all.count(), count.count() - std::min(count.count(), all.count()));
    });
    bar.Clear();
    std::string text = "cancelled " + Count(all.count(), "job");
    if (status.ok() && all.count() < count.count()) {
      text +=
          fmt::format("; {} had meanwhile ended, gone with their parents, or been submitted again",
                      count.count() - all.count());
    }
    PrintAs(globals.json, all, text);
    WEIR_RETURN_IF_ERROR(status);
    return 0;
  }

  std::optional<uint64_t> id_;
  bool force_ = false;
  bool all_ = false;
  bool yes_ = false;
  FilterFlags filter_;
};

}  // namespace

std::unique_ptr<Command> NewCancel() { return std::make_unique<CancelCommand>(); }

}  // namespace weir::cli

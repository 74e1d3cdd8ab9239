#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cli/command.h"
#include "cli/filter.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

// Adds up the pages of a deletion, and shows how far it has come.
class DeletionTally {
 public:
  explicit DeletionTally(uint64_t expected) : expected_(expected) {}

  void operator()(const v1::DeleteResponse& page) {
    all_.set_count(all_.count() + page.count());
    all_.set_keys(all_.keys() + page.keys());
    const uint64_t before = all_.stopping();
    all_.set_stopping(page.stopping());
    if (page.stopping() == 0)
      return bar_.Show(all_.count(), expected_ - std::min(expected_, all_.count()));
    if (before > 0) return;
    bar_.Clear();
    PrintError("waiting for " + Count(page.stopping(), "job") +
               " to stop and be removed; that goes on even if you interrupt this");
  }

  const v1::DeleteResponse& End() {
    bar_.Clear();
    return all_;
  }

 private:
  const uint64_t expected_;
  v1::DeleteResponse all_;
  Progress bar_{"jobs"};
};

class DeleteCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("id", id_, "One job").Add("--all", all_, "Every job");
    filter_.Declare(flags);
    flags
        .Add("--purge", purge_,
             "Then rewrite the store's files without what was deleted; needs the role admin")
        .Add("--yes,-y", yes_, "Don't ask first")
        .Coordinator()
        .Json()
        .Notes(
            R"(It cancels the jobs, waits for their work to end, and removes them for good, with their values, logs,
cache entries, versions and memos, and the descendants that nobody else wants. With filters it says how
many jobs match, and asks. With nothing but --purge, it only purges.)");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const v1::Filter filter, filter_.Read());
    WEIR_RETURN_IF_ERROR(filter_.CheckNoneEmpty());
    const Client client(globals.endpoint);
    if (purge_ && !id_ && !all_ && filter.ByteSizeLong() == 0) {
      PrintError("no id or filter was given, so this deletes nothing and only purges");
      WEIR_RETURN_IF_ERROR(Purge(client, globals.json));
      return 0;
    }
    WEIR_RETURN_IF_ERROR(CheckOneTarget(id_.has_value(), all_, filter));
    if (purge_) WEIR_RETURN_IF_ERROR(CheckMayPurge(client));
    WEIR_RETURN_IF_ERROR(id_ ? DeleteOne(client, *id_, globals.json)
                             : DeleteMany(client, filter, globals.json));
    if (!purge_) return 0;
    if (!id_) WarnOfNewJobs(client, filter);
    WEIR_RETURN_IF_ERROR(At("the deletion is done, but the purge is not; run `weir delete --purge`",
                            Purge(client, globals.json)));
    return 0;
  }

  // A key can learn that it is confined, if it may read, but not which roles it has.
  static absl::Status CheckMayPurge(const Client& client) {
    const absl::StatusOr<v1::GetCoordinatorResponse> coordinator = client.GetCoordinator();
    if (!coordinator.ok() || coordinator->key().confinement().ByteSizeLong() == 0)
      return absl::OkStatus();
    return Error(Code::kPermissionDenied,
                 "--purge: the key {} is confined, and so may not purge; nothing was deleted",
                 coordinator->key().name());
  }

  static absl::Status DeleteOne(const Client& client, uint64_t id, bool json) {
    DeletionTally tally(1);
    WEIR_RETURN_IF_ERROR(client.Delete(id, std::ref(tally)));
    PrintAs(json, tally.End(), fmt::format("deleted job {}", id));
    return absl::OkStatus();
  }

  absl::Status DeleteMany(const Client& client, const v1::Filter& filter, bool json) const {
    WEIR_ASSIGN_OR_RETURN(const v1::CountResponse count, client.Count(filter));
    WEIR_RETURN_IF_ERROR(ConfirmOrNeedYes(
        "delete",
        count.count() > 0 ? CountText(count) : "any versions and memos that match, as no job does",
        yes_));
    DeletionTally tally(count.count());
    absl::Status status = client.Delete(filter, count.start_token(), std::ref(tally));
    const v1::DeleteResponse& all = tally.End();
    std::string text = "deleted " + Count(all.count(), "job");
    if (all.keys() > 0) text += ", and " + Count(all.keys(), "key") + " that had no job";
    if (status.ok() && all.count() < count.count()) {
      text += fmt::format("; {} had meanwhile gone, changed, or been submitted again",
                          count.count() - all.count());
    }
    if (absl::IsPermissionDenied(status) && all.count() == 0) return status;
    PrintAs(json, all, text);
    return At("the deletion is not finished", status);
  }

  // The purge would not list them, as they were never deleted.
  static void WarnOfNewJobs(const Client& client, const v1::Filter& filter) {
    const absl::StatusOr<v1::CountResponse> left = client.Count(filter);
    if (!left.ok() || left->count() == 0) return;
    PrintError("not deleted: " + Count(left->count(), "matching job") +
               " that came meanwhile; stop what submits them, and run this again");
  }

  static absl::Status Purge(const Client& client, bool json) {
    std::fflush(stdout);
    WEIR_ASSIGN_OR_RETURN(const v1::PurgeResponse response, client.Purge());
    PrintAs(json, response, "purged; what remains:");
    if (json) return absl::OkStatus();
    for (const std::string& each : response.remains()) PrintLine("  " + each);
    return absl::OkStatus();
  }

  std::optional<uint64_t> id_;
  bool all_ = false;
  bool purge_ = false;
  bool yes_ = false;
  FilterFlags filter_;
};

}  // namespace

std::unique_ptr<Command> NewDelete() { return std::make_unique<DeleteCommand>(); }

}  // namespace weir::cli

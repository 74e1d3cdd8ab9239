#include <map>

#include "absl/strings/str_join.h"
#include "cli/command.h"
#include "cli/output.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

constexpr size_t kShownBytes = 500;

// "2 queued, 8 succeeded", for its last wait.
absl::StatusOr<std::string> ChildrenOf(const Client& client, const v1::Job& job) {
  if (job.waits() == 0) return "";
  v1::ListOutcomesRequest request;
  request.set_id(job.id());
  request.set_summary(true);
  WEIR_ASSIGN_OR_RETURN(const v1::Outcomes outcomes, client.ListOutcomes(request));
  if (!outcomes.signal().empty()) return "";
  std::map<std::string, std::string> counts;
  for (const auto& count : outcomes.counts())
    counts[count.first] = fmt::format("{} {}", count.second, Prose(count.first));
  return absl::StrJoin(counts, ", ",
                       [](std::string* out, const auto& each) { *out += each.second; });
}

void PrintJob(const v1::Job& job, const std::string& children) {
  const v1::JobSpec& spec = job.spec();
  std::vector<std::vector<std::string>> rows;
  const auto add = [&](const std::string& name, const std::string& value, bool present = true) {
    if (present && !value.empty()) rows.push_back({name, ShortenMiddle(value, kShownBytes)});
  };
  add("job", std::to_string(job.id()));
  add("type", spec.type());
  add("state", v1::Job::State_Name(job.state()));
  add("waits for", "the signal " + job.awaited_signal(), !job.awaited_signal().empty());
  add("waits for", fmt::format("job {}, which is before it in its sequence", job.behind()),
      job.behind() != 0);
  add("holds up", "its sequence, until it is retried, cancelled or deleted", job.blocks_sequence());
  add("key", spec.key());
  add("sequence", spec.sequence() + (spec.skip_failed() ? " (skips failed jobs)" : ""),
      !spec.sequence().empty());
  add("version", spec.version());
  add("priority", std::to_string(spec.priority()), spec.priority() != 0);
  add("tenant", spec.tenant());
  add("pools", absl::StrJoin(spec.pools(), " "));
  add("resources", absl::StrJoin(spec.resources(), " "));
  add("submitted", TimeText(job.submitted_at()));
  add("retried", TimeText(job.retried_at()), job.has_retried_at());
  add("starts", TimeText(job.start_at()), job.has_start_at());
  add("finished", TimeText(job.finished_at()), job.has_finished_at());
  add("cancelled by", job.cancelled_by());
  add("attempts", std::to_string(job.attempts()));
  add("worker", job.worker());
  add("runs alone", "it shared a process that died", job.run_alone());
  const v1::Progress& progress = job.progress();
  add("progress",
      fmt::format("{}{} {}", progress.done(),
                  progress.total() == 0 ? "" : fmt::format("/{}", progress.total()),
                  progress.message()),
      job.has_progress());
  add("parent", std::to_string(spec.parent()), spec.parent() != 0);
  add("failure of", std::to_string(spec.failure_of()), spec.failure_of() != 0);
  add("trace", spec.traceparent());
  add("after", absl::StrJoin(spec.after(), ","));
  add("children", children);
  add("superseded by", std::to_string(job.superseded_by()), job.superseded_by() != 0);
  add("replaced by",
      job.replaced_by() == 0 ? "a job that has gone" : std::to_string(job.replaced_by()),
      job.has_replaced_by());
  add("wants revision", spec.revision());
  add("revision", job.revision());
  add("payload", spec.has_json() ? spec.json() : spec.raw());
  add("payload",
      fmt::format("{}; `weir get {} --payload` prints it", SizeText(spec.blob().size()), job.id()),
      spec.has_blob());
  add("result",
      fmt::format("{}; `weir wait {}` prints it", SizeText(job.result_blob().size()), job.id()),
      job.has_result_blob());
  add("result", job.result().substr(0, job.result().find_last_not_of('\n') + 1));
  for (const v1::Attempt& attempt : job.errors()) {
    const std::string retry =
        attempt.retries() == 0 ? "" : fmt::format(" of retry {}", attempt.retries());
    add((attempt.number() == 0 ? "error" : fmt::format("attempt {}", attempt.number())) + retry,
        fmt::format("{}{}{}{}{}", v1::Attempt::Ending_Name(attempt.ending()),
                    attempt.worker().empty() ? "" : " on ", attempt.worker(),
                    attempt.error().empty() ? "" : ": ", attempt.error()));
  }
  PrintTable(rows, /*styles=*/{});
}

absl::Status PrintPayload(const Client& client, const v1::Job& job) {
  const v1::JobSpec& spec = job.spec();
  if (spec.has_blob()) return At("payload", PrintBlob(client, job.id(), spec.blob()));
  PrintResult(spec.has_json() ? spec.json() : spec.raw());
  return absl::OkStatus();
}

class GetCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("id", id_, "The job")
        .Add("--payload", payload_, "Print only the payload, as it is")
        .Coordinator()
        .Json()
        .Notes(
            "Long values are cut short. --json has those up to 1 MiB whole, and `weir wait` prints "
            "the result as it is.");
  }

  Exit Run(const Globals& globals) override {
    if (payload_ && globals.json) return Invalid("give either --payload or --json");
    const Client client = Client(globals.endpoint).WithReferences();
    WEIR_ASSIGN_OR_RETURN(const v1::Job job, client.Get(id_));
    if (payload_) {
      WEIR_RETURN_IF_ERROR(PrintPayload(client, job));
      return 0;
    }
    WEIR_ASSIGN_OR_RETURN(const std::string children, ChildrenOf(client, job));
    globals.json ? PrintJson(job) : PrintJob(job, children);
    return 0;
  }

  uint64_t id_ = 0;
  bool payload_ = false;
};

}  // namespace

std::unique_ptr<Command> NewGet() { return std::make_unique<GetCommand>(); }

}  // namespace weir::cli

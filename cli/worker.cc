#include "cli/command.h"
#include "cli/serving.h"
#include "cli/signals.h"
#include "common/config.h"
#include "common/fetch_jobs.h"
#include "common/status.h"
#include "worker/fetch/request.h"
#include "worker/ingest/file_job.h"

namespace weir::cli {
namespace {

class WorkerCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("--type", types_, "The job type to run; repeat it for more");
    handlers_.Declare(flags);
    flags.Add("--drain", drain_, "How long running jobs may go on after SIGTERM")
        .Add("--name", options_.name, "What stats and errors call it; the default is HOST:PID")
        .Add("--http", options_.http, "HOST:PORT for /healthz, /readyz and /metrics")
        .Coordinator()
        .Logs()
        .Notes(R"(Give the command after --, as in: weir worker --type upper -- tr a-z A-Z

It gets the payload on stdin, its stdout is the result, and its stderr is the job's log. Exit 0
succeeds, 65 rejects the job, 75 says that the upstream is overloaded, and anything else fails and
is retried. Its environment has WEIR_JOB_ID, WEIR_TYPE, WEIR_KEY, WEIR_TENANT, WEIR_ATTEMPT,
WEIR_FENCE and WEIR_RESOURCES; for a batch of several tenants WEIR_TENANTS; for a traced job TRACEPARENT;
for a schedule's job WEIR_AT; and for a watched file WEIR_FILE, WEIR_ROOT, WEIR_PATH and WEIR_EVENT
(upsert or delete). It can use `weir job`, which needs no key. The type fetch needs no command.)");
  }

  bool TakesCommandLine() const override { return true; }

  Exit Run(const Globals& globals) override {
    const Signals signals;
    options_.endpoint = globals.endpoint;
    options_.drain = std::chrono::ceil<std::chrono::milliseconds>(drain_);
    const bool has_command = !globals.command_line.empty();
    const bool has_sink = has_command || !handlers_.post.empty();
    const bool fetches = !has_sink && types_ == std::vector<std::string>{kFetchType};
    if (!has_sink && !fetches) {
      return Invalid("give the command after --, as in: weir worker --type {} -- ./handle.sh",
                     types_.back());
    }
    WEIR_RETURN_IF_ERROR(handlers_.Check(fetches, has_command));
    WEIR_ASSIGN_OR_RETURN(options_.slots, handlers_.Slots());
    WEIR_ASSIGN_OR_RETURN(const auto guardian, handlers_.StartGuardian(globals, options_));
    if (has_sink) handlers_.SetOptions(types_, options_);
    Worker worker(options_);
    if (fetches) {
      WEIR_ASSIGN_OR_RETURN(const Handler handler, handlers_.ForFetch(globals.endpoint));
      worker.Handle(kFetchType, handler);
    } else {
      for (const std::string& type : types_) {
        WEIR_RETURN_IF_ERROR(handlers_.AddTo(worker, type, type == kIngestType, *guardian));
      }
    }
    WarnOfOtherRolesVariables(Role::kWorker);
    WEIR_RETURN_IF_ERROR(worker.Run(signals.StopOnNext()));
    return 0;
  }

  std::vector<std::string> types_;
  HandlerFlags handlers_;
  WorkerOptions options_;
  Duration drain_ = options_.drain;
};

}  // namespace

std::unique_ptr<Command> NewWorker() { return std::make_unique<WorkerCommand>(); }

}  // namespace weir::cli
